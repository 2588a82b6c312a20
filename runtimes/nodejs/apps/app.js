// Passes the calls of the runtime's server to an app. The server stays, with its connections and its
// lack of timeouts, so no setting of the app's can close a connection that the router keeps.
"use strict";

const http = require("node:http");
const { keepCookiesApart } = require("../cookie-headers.js");
const { failCall, guard } = require("./failure.js");
const { watchErrors } = require("./framework-errors.js");
const { showPublicRequest } = require("./public-request.js");
const { endInOrder } = require("./shutdown.js");

// Node treats these as plain requests, or answers them itself, while nothing listens for them.
const OPTIONAL_EVENTS = ["upgrade", "checkContinue", "checkExpectation"];
const LOAD_PATHS = ["/specialize", "/v2/specialize"];

/** @typedef {(request: any, response: any) => unknown} Listener */

class App {
  #host;
  /** @type {http.Server} never bound */
  #server = new http.Server();

  /**
   * @param {import("../protocol.js").Host} host
   * @param {Listener | http.Server} target
   */
  constructor(host, target) {
    this.#host = host;
    keepCookiesApart();
    this.serve(target);
  }

  /** @param {Listener | http.Server} target */
  serve(target) {
    if (target === this.#server) return;
    this.#server = typeof target === "function" ? http.createServer(target) : target;
    watchErrors(this.#server);
    for (const event of OPTIONAL_EVENTS)
      if (this.#server.listenerCount(event)) this.#forward(event);
    this.#server.on(
      "newListener",
      (event) => OPTIONAL_EVENTS.includes(event) && this.#forward(event),
    );
  }

  /** Ends the generic runtime. */
  takeOver() {
    const { server, classes } = this.#host;
    // The app must not find the methods of the runtime's Express.
    Object.setPrototypeOf(classes.IncomingMessage.prototype, http.IncomingMessage.prototype);
    Object.setPrototypeOf(classes.ServerResponse.prototype, http.ServerResponse.prototype);
    if (!this.#server.listenerCount("upgrade")) server.removeAllListeners("upgrade");
    server.removeAllListeners("request").on("request", (request, response) => {
      if (isLoadCall(request)) return void response.writeHead(400).end("Not a generic container");
      showPublicRequest(request);
      // Unlike `emit`, this sees the promise of an async listener.
      for (const listener of this.#server.rawListeners("request")) {
        guard(listener, this.#server, request, response);
      }
    });
    endInOrder(this.#host);
  }

  /** @param {string} event */
  #forward(event) {
    this.#host.server.removeAllListeners(event).on(event, (request, responseOrSocket, ...rest) => {
      showPublicRequest(request);
      try {
        const isTaken = this.#server.emit(event, request, responseOrSocket, ...rest);
        if (!isTaken) throw new Error(`the app no longer listens for '${event}'`);
      } catch (error) {
        if (event !== "upgrade") return failCall(responseOrSocket, error);
        console.error(error);
        responseOrSocket.destroy();
      }
    });
  }
}

/**
 * A call that came through the router is the app's, whatever its path.
 * @param {http.IncomingMessage} request
 */
function isLoadCall({ method, url = "", headers }) {
  return method === "POST" && LOAD_PATHS.includes(url) && !headers["x-fission-full-url"];
}

module.exports = { App };
