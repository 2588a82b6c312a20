// Catches the HTTP servers that code starts, so that the runtime can pass its calls to one of them.
// A port of their own would be out of the router's reach, and shared by a machine's workers.
"use strict";

const net = require("node:net");

const { listen } = net.Server.prototype;

/** @typedef {import("node:http").Server} Server */
/** @typedef {{server: Server, port: number, parameters: any[], start: NodeJS.Immediate}} Caught */

class ListenTrap {
  /** @type {Caught[]} */
  caught = [];
  /** Code that leaves the port to the system, or names a socket, usually serves only itself. */
  catchesAnyAddress = false;
  /** Called once a caught server has been told that it listens. */
  onListening = () => {};
  #isReleased = false;
  #replacement;

  constructor() {
    const trap = this;
    /** @type {(this: any, ...parameters: any[]) => any} */
    this.#replacement = function (...parameters) {
      const port = Number(parameters[0]?.port ?? parameters[0]) || 0;
      // HTTPS servers have this field too, but do not inherit from http.Server.
      const speaksHttp = "keepAliveTimeout" in this;
      const isCaught = speaksHttp && !trap.#isReleased && (port || trap.catchesAnyAddress);
      if (!isCaught) return trap.#bind(this, parameters);
      trap.#pretend(this, port, parameters);
      return this;
    };
    net.Server.prototype.listen = this.#replacement;
  }

  /** Removes the trap, and lets the servers that it caught bind after all. */
  release() {
    this.#isReleased = true;
    // A tracing library may have wrapped the method meanwhile.
    if (net.Server.prototype.listen === this.#replacement) net.Server.prototype.listen = listen;
    for (const { server, parameters, start } of this.caught.splice(0)) {
      clearImmediate(start);
      restore(server);
      this.#bind(server, parameters);
    }
  }

  /** @type {(server: net.Server, parameters: any[]) => net.Server} */
  #bind(server, parameters) {
    return Reflect.apply(listen, server, parameters);
  }

  /** @type {(server: Server, port: number, parameters: any[]) => void} */
  #pretend(server, port, parameters) {
    if (typeof parameters.at(-1) === "function") server.once("listening", parameters.pop());
    const start = setImmediate(() => {
      try {
        server.emit("listening");
      } finally {
        this.onListening();
      }
    });
    this.caught.push({ server, port, parameters, start });

    /** @param {() => void} [done] */
    const close = (done) => {
      clearImmediate(start);
      restore(server);
      this.caught = this.caught.filter((other) => other.server !== server);
      if (done) server.once("close", done);
      process.nextTick(() => server.emit("close"));
      return server;
    };
    const address = () => ({ address: "0.0.0.0", family: "IPv4", port });
    Object.assign(server, { address, close });
    Object.defineProperty(server, "listening", { value: true, configurable: true });
  }
}

/** @param {Server} server */
function restore(server) {
  for (const name of ["address", "close", "listening"]) Reflect.deleteProperty(server, name);
}

module.exports = { ListenTrap };
