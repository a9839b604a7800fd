// Answers that the annotator has submitted. Each stays in the browser until the server has it, or has a newer one.

import { BrowserStore } from "./storage.js";

const RETRY_MS = 3000;

/** `send(path, body)` delivers an entry, or throws a `Failure`. `changed()` is called when the state changes. */
export class Outbox {
  /** Whether the last attempt failed for a temporary reason. */
  offline = false;
  #refusals = new Map();
  #sending = false;
  #timer;

  constructor(annotator, send, changed) {
    this.waiting = new BrowserStore(`${annotator} outbox`);
    this.send = send;
    this.changed = changed;
    addEventListener("online", () => this.flush());
    // The tab that added an entry may be closed before the entry is delivered.
    this.waiting.watch(() => this.#flushLater());
  }

  put(path, body) {
    this.waiting.set(path, body);
    this.flush();
  }

  /** The server's reason, if it refused the entry that waits at `path`. */
  refusal(path) {
    return this.#refusals.get(this.#identity(path));
  }

  async flush() {
    this.changed();
    if (this.#sending) return;
    this.#sending = true;
    const tried = new Set();
    let path;
    // A refused entry stays too, and does not hold up the rest.
    while ((path = this.waiting.keys().find((key) => !tried.has(this.#identity(key))))) {
      tried.add(this.#identity(path));
      await this.#deliver(path);
      this.changed();
      if (this.offline) break;
    }
    this.#sending = false;
    if (path) this.#flushLater();
    else this.offline = false;
  }

  async #deliver(path) {
    const identity = this.#identity(path);
    try {
      await this.send(path, this.waiting.get(path));
      this.offline = false;
      // Meanwhile, this tab or another may have put a newer answer in its place.
      if (this.#identity(path) === identity) this.waiting.delete(path);
    } catch (failure) {
      this.offline = failure.passing;
      if (!failure.passing) this.#refusals.set(identity, failure.message);
    }
  }

  #identity(path) {
    return JSON.stringify([path, this.waiting.get(path)]);
  }

  #flushLater() {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.flush(), RETRY_MS);
  }
}
