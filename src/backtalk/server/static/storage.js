// Values that outlive the page, and that all tabs of a browser share.

function parse(json) {
  try {
    return JSON.parse(json) ?? undefined;
  } catch {
    return undefined;
  }
}

/**
 * A map in `localStorage`. Each entry has its own storage key and is read anew each time, so that no tab
 * overwrites another tab's entries. An entry that the browser refuses to store is held in memory.
 */
export class BrowserStore {
  #prefix;
  #memory = new Map();

  constructor(name) {
    this.#prefix = `backtalk ${name} `;
  }

  /** Whether closing the page would lose an entry. */
  get inMemoryOnly() {
    return this.#memory.size > 0;
  }

  get(key) {
    return parse(this.#memory.get(`${key}`) ?? this.#attempt(() => localStorage.getItem(this.#prefix + key)));
  }

  set(key, value) {
    const json = JSON.stringify(value);
    try {
      localStorage.setItem(this.#prefix + key, json);
      this.#memory.delete(`${key}`);
    } catch {
      this.#memory.set(`${key}`, json);
    }
  }

  delete(key) {
    this.#memory.delete(`${key}`);
    this.#attempt(() => localStorage.removeItem(this.#prefix + key));
  }

  /** Sorted, with 2 before 10. */
  keys() {
    const all = this.#attempt(() => Object.keys(localStorage)) ?? [];
    const stored = all.filter((key) => key.startsWith(this.#prefix)).map((key) => key.slice(this.#prefix.length));
    const keys = [...new Set([...stored, ...this.#memory.keys()])].filter((key) => this.get(key));
    return keys.sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
  }

  /** Call `listener(key, newValue, oldValue)` when another tab changes an entry. */
  watch(listener) {
    addEventListener("storage", ({ key, newValue, oldValue }) => {
      if (key?.startsWith(this.#prefix)) listener(key.slice(this.#prefix.length), parse(newValue), parse(oldValue));
    });
  }

  #attempt(action) {
    try {
      return action();
    } catch {
      return undefined;
    }
  }
}
