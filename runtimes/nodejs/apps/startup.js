// Watches an app start, so that its load ends with the first error, and never waits for nothing.
"use strict";

const { LoadError } = require("../load-error.js");
const { mainServer } = require("./node-http.js");

class Startup {
  #host;
  #file;
  /** @type {(error: unknown) => void} */
  #fail = () => {};
  /** @type {Promise<never>} */
  #failure = new Promise((_, reject) => (this.#fail = reject));
  #onIdle = () => {};
  // An immediate keeps the process alive until the load has been answered.
  #noticeIdle = () => void setImmediate(() => this.#onIdle());

  /**
   * @param {import("../protocol.js").Host} host
   * @param {string} file the app's
   */
  constructor(host, file) {
    this.#host = host;
    this.#file = file;
    this.#failure.catch(() => {});
    process.on("uncaughtException", this.#fail);
    // With the runtime's own sockets left out, Node tells when the app has nothing more to do.
    process.on("beforeExit", this.#noticeIdle);
    for (const socket of [host.server, ...host.connections]) socket.unref();
  }

  end() {
    process.off("uncaughtException", this.#fail);
    process.off("beforeExit", this.#noticeIdle);
    for (const socket of [this.#host.server, ...this.#host.connections]) socket.ref();
  }

  /**
   * @template T
   * @param {Promise<T>} step
   * @returns {Promise<T>}
   */
  follow(step) {
    const cause = "its start awaits a promise that nothing can settle";
    this.#onIdle = () => this.#fail(new LoadError(this.#file, cause));
    return Promise.race([step, this.#failure]);
  }

  /**
   * Returns once the app listens, has nothing more to do, or is out of time.
   * @param {import("../listen-trap.js").ListenTrap} trap
   * @param {number} seconds
   */
  async waitForServer(trap, seconds) {
    let timer;
    const waited = new Promise((resolve) => {
      timer = setTimeout(resolve, seconds * 1000).unref();
      this.#onIdle = () => resolve(undefined);
      trap.onListening = () => mainServer(trap) && setImmediate(resolve);
      // The server's own callback may still be due, and may add routes or WebSockets.
      setImmediate(trap.onListening);
    });
    await Promise.race([waited, this.#failure]);
    clearTimeout(timer);
  }
}

module.exports = { Startup };
