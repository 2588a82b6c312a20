// Items by rank, and in their order of arrival within one rank.
"use strict";

/** @template T */
class Queue {
  /** @type {{rank: number, item: T}[]} the next one last */
  #entries = [];

  get nextRank() {
    return this.#entries.at(-1)?.rank ?? Infinity;
  }

  /** @type {(rank: number, item: T) => void} */
  push(rank, item) {
    let [low, high] = [0, this.#entries.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (this.#entries[middle].rank > rank) low = middle + 1;
      else high = middle;
    }
    this.#entries.splice(low, 0, { rank, item });
  }

  take() {
    return this.#entries.pop()?.item;
  }
}

module.exports = { Queue };
