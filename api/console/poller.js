// Repeats one piece of work, never twice at once, and not while nobody looks.

const INTERVAL_MS = 1000;
const LONGEST_INTERVAL_MS = 5000;
// A node that is slow to answer gets this many times as long to rest, which keeps our share of a
// core under 3% with many functions too.
const REST_FACTOR = 35;

export class Poller {
  #work;
  #timer = 0;
  #isBusy = false;
  #isWanted = false;
  #isPaused = false;

  /** @param {() => Promise<void>} work */
  constructor(work) {
    this.#work = work;
    document.addEventListener("visibilitychange", () => this.#tick());
  }

  get isPaused() {
    return this.#isPaused;
  }

  togglePause() {
    this.#isPaused = !this.#isPaused;
    this.#tick();
  }

  /** Does the work at once, even if paused, or else right after the round that is under way. */
  async now() {
    this.#isWanted = true;
    if (this.#isBusy) return;
    clearTimeout(this.#timer);
    this.#isWanted = false;
    this.#isBusy = true;
    const began = performance.now();
    try {
      await this.#work();
    } finally {
      this.#isBusy = false;
      const rest = Math.max(INTERVAL_MS, REST_FACTOR * (performance.now() - began));
      if (this.#isWanted) this.now();
      else this.#timer = setTimeout(() => this.#tick(), Math.min(rest, LONGEST_INTERVAL_MS));
    }
  }

  #tick() {
    if (!this.#isPaused && !document.hidden) this.now();
  }
}
