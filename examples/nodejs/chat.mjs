// Passes each WebSocket message on to every client of this worker, the sender included.

/**
 * @param {import("ws").WebSocket} ws
 * @param {Set<import("ws").WebSocket>} clients
 */
export default function chat(ws, clients) {
  ws.on("message", (message, binary) => {
    for (const client of clients) client.send(message, { binary });
  });
}
