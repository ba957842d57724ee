// Keeps a reply of the daemon up to date.
const RETRY_MS = 200;

/** Fetches again when the key changes. A late reply never replaces a newer one. */
export class Watched {
  value = null;
  #key;
  #turn = 0;
  #fetch;
  #changed;

  constructor(fetch, changed) {
    this.#fetch = fetch;
    this.#changed = changed;
  }

  async want(...key) {
    if (JSON.stringify(key) === this.#key) return;
    this.#key = JSON.stringify(key);
    const turn = ++this.#turn;
    const value = await this.#fetch(...key).catch(() => null);
    if (turn !== this.#turn) return;
    // Nothing is better than something old. A later heartbeat tries again.
    if (value === null) setTimeout(() => turn === this.#turn && this.stale(), RETRY_MS);
    this.value = value;
    this.#changed(value);
  }

  stale() {
    this.#key = undefined;
  }

  forget() {
    this.stale();
    this.#turn++;
    this.value = null;
  }
}
