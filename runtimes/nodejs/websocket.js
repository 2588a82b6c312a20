// Hands the function each WebSocket, as `f(ws, clients)`. It is loaded at the first upgrade.
"use strict";

const { EventEmitter } = require("node:events");
const { WebSocket, WebSocketServer } = require("ws");
const { checkText } = require("./response-body.js");

const MAX_MESSAGE_BYTES = 10 * 1024 * 1024;
const DEFAULT_PING_MILLISECONDS = 60_000;
// Node turns a longer delay into 1 ms.
const MAX_TIMER_MILLISECONDS = 2 ** 31 - 1;
const INTERNAL_ERROR = 1011;

/** A listener that throws or rejects fails its own socket, which would otherwise hang. */
class GuardedWebSocket extends WebSocket {
  /** @param {ConstructorParameters<typeof WebSocket>} parameters */
  constructor(...parameters) {
    super(...parameters);
    // WebSocket's constructor passes no options on.
    Reflect.apply(EventEmitter, this, [{ captureRejections: true }]);
  }

  /**
   * @param {any} message
   * @param {any[]} rest
   */
  send(message, ...rest) {
    if (typeof message === "string") checkText(message, "a message");
    // `ws` would send a zero or a remainder for each item that is not a byte.
    if (Array.isArray(message) && !message.every((item) => item === (Number(item) & 255))) {
      throw new TypeError("a message is an array, and not of bytes. Use JSON.stringify");
    }
    super.send(message, rest[0], rest[1]);
  }

  /** @type {WebSocket["emit"]} */
  emit(event, ...values) {
    try {
      return super.emit(event, ...values);
    } catch (error) {
      fail(this, error);
      return true;
    }
  }
}

const server = new WebSocketServer({
  noServer: true,
  maxPayload: MAX_MESSAGE_BYTES,
  WebSocket: /** @type {typeof WebSocket} */ (GuardedWebSocket),
});

/**
 * @param {Function} userFunction
 * @param {import("node:http").IncomingMessage} request
 * @param {import("node:stream").Duplex} socket
 * @param {Buffer} head what came after the request
 */
function serveWebSocket(userFunction, request, socket, head) {
  server.handleUpgrade(request, socket, head, async (ws) => {
    ws.on("error", (error) => fail(ws, error));
    watchPeer(ws);
    try {
      const answer = await userFunction(ws, server.clients);
      if (answer?.status) {
        fail(ws, "the function returned an HTTP answer. To serve a WebSocket, take (ws, clients)");
      }
    } catch (error) {
      fail(ws, error);
    }
  });
}

/**
 * Cuts off a client that has not answered one ping by the time of the next.
 * @param {WebSocket} ws
 */
function watchPeer(ws) {
  let answered = true;
  const timer = setInterval(() => {
    if (!answered) {
      console.error("closed a WebSocket: keepalive ping timeout");
      return ws.terminate();
    }
    answered = false;
    ws.ping();
  }, pingMilliseconds());
  ws.on("pong", () => (answered = true));
  ws.on("close", () => clearInterval(timer));
}

function pingMilliseconds() {
  const setting = Number(process.env.TIMEOUT);
  return setting > 0 ? Math.min(setting, MAX_TIMER_MILLISECONDS) : DEFAULT_PING_MILLISECONDS;
}

/**
 * @param {WebSocket} ws
 * @param {unknown} cause
 */
function fail(ws, cause) {
  console.error("closed a WebSocket:", cause);
  ws.close(INTERNAL_ERROR);
}

module.exports = { serveWebSocket };
