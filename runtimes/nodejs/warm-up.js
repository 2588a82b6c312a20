// Takes the runtime through loads and calls, while no caller is waiting. Node and Express read and
// compile much of their code only on first use.
"use strict";

const path = require("node:path");
const { Duplex } = require("node:stream");

/**
 * @param {import("node:http").Server} server
 * @param {() => void} unload
 */
async function warmUp(server, unload) {
  for (const sample of ["commonjs.cjs", "commonjs.js", "module.js"]) {
    const filepath = path.join(__dirname, "samples", sample);
    await send(server, "POST /v2/specialize", { filepath });
    await send(server, "POST /?a=1", {});
    await send(server, "GET /");
    unload();
  }
}

/**
 * Uses a connection in memory, which no other process can reach.
 * @param {import("node:http").Server} server
 * @param {string} methodAndTarget
 * @param {object} [json]
 * @returns {Promise<void>} settles once the answer is complete
 */
function send(server, methodAndTarget, json) {
  const body = json ? JSON.stringify(json) : "";
  const framing =
    body && `Content-Type: application/json\r\nContent-Length: ${Buffer.byteLength(body)}\r\n`;
  const connection = new Duplex({ read() {}, write: (_chunk, _encoding, done) => done() });
  server.emit("connection", connection);
  connection.push(
    `${methodAndTarget} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n` +
      `X-Forwarded-For: ::1\r\nX-Fission-Full-Url: /\r\nX-Fission-Request-Id: warm-up\r\n` +
      `${framing}\r\n${body}`,
  );
  return new Promise((resolve) =>
    connection.on("finish", () => connection.destroy()).on("close", resolve),
  );
}

module.exports = { warmUp };
