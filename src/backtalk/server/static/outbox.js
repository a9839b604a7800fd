// What an annotator has done, kept in the browser until the server has it. Each entry has a storage key of
// its own, so that two tabs do not overwrite each other's.

import { call } from "./api.js";

const RETRY_MS = 3000;

/** A map that outlives the page. If the browser stores nothing, it lasts as long as the page. */
export class Kept extends Map {
  constructor(prefix) {
    super();
    this.prefix = `backtalk ${prefix} `;
    this.#tryTo((storage) => {
      for (const key of Object.keys(storage)) {
        if (key.startsWith(this.prefix)) super.set(key.slice(this.prefix.length), JSON.parse(storage[key]));
      }
    });
  }

  set(key, value) {
    this.#tryTo((storage) => storage.setItem(this.prefix + key, JSON.stringify(value)));
    return super.set(key, value);
  }

  delete(key) {
    this.#tryTo((storage) => storage.removeItem(this.prefix + key));
    return super.delete(key);
  }

  #tryTo(action) {
    try {
      action(localStorage);
    } catch {
      this.fleeting = true;
    }
  }
}

/** `changed` is called after each attempt, with its failure if it had one. */
export class Outbox {
  #sending = false;
  #timer;

  constructor(annotator, secret, changed) {
    this.waiting = new Kept(`${annotator} outbox`);
    this.secret = secret;
    this.changed = changed;
    addEventListener("online", () => this.flush());
    addEventListener("beforeunload", (event) => this.waiting.size && this.waiting.fleeting && event.preventDefault());
  }

  put(path, body) {
    this.waiting.set(path, body);
    this.flush();
  }

  async flush() {
    if (this.#sending) return;
    this.#sending = true;
    clearTimeout(this.#timer);
    const tried = new Set();
    let failure, next;
    this.changed();
    // What the server refuses stays too, and does not hold up the rest.
    while (!failure?.passing && (next = [...this.waiting].find(([, body]) => !tried.has(body)))) {
      const [path, body] = next;
      tried.add(body);
      try {
        await call("PUT", `/v1/annotation/${path}`, body, this.secret);
        if (this.waiting.get(path) === body) this.waiting.delete(path);
      } catch (error) {
        failure = Object.assign(error, { path });
      }
    }
    this.#sending = false;
    this.changed(failure);
    if (failure?.passing) this.#timer = setTimeout(() => this.flush(), RETRY_MS);
  }
}
