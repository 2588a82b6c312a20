// The virtual clock, and the work that falls due on it.
"use strict";

// Functions that feed each other without a delay would otherwise hang the test.
const MAX_JOBS_AT_ONE_TIME = 100_000;

/** @typedef {() => Promise<void>} Job */

class Agenda {
  /** @type {Map<Job, number>} with the time at which it is due */
  #jobs = new Map();

  /** @param {number} now */
  constructor(now) {
    this.now = now;
  }

  /**
   * A job that is planned already moves.
   * @type {(job: Job, time: number) => void}
   */
  plan(job, time) {
    this.#jobs.set(job, time);
  }

  /** @param {Job} job */
  drop(job) {
    return this.#jobs.delete(job);
  }

  /** @param {Job} job */
  timeOf(job) {
    return this.#jobs.get(job);
  }

  /** @param {number} length of the time that passes meanwhile */
  async runDue(length = 0) {
    const end = this.now + length;
    for (let count = 1; ; count++) {
      const [job, time] = this.#earliest();
      if (!job || time > Math.max(end, this.now)) break;
      if (time > this.now) [this.now, count] = [time, 1];
      if (count > MAX_JOBS_AT_ONE_TIME)
        throw new RangeError("the functions keep each other busy for ever, without any delay");
      this.#jobs.delete(job);
      await job();
    }
    this.now = Math.max(end, this.now);
  }

  #earliest() {
    /** @type {[Job | undefined, number]} */
    let earliest = [undefined, Infinity];
    for (const entry of this.#jobs) if (entry[1] < earliest[1]) earliest = entry;
    return earliest;
  }
}

module.exports = { Agenda };
