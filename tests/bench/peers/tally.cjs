// Tells how many calls have finished. Asking a peer's database instead would slow it down.

const http = require("node:http");

let finished = 0;

exports.count = () => finished++;

exports.listen = () =>
  http
    .createServer((_, response) => response.end(String(finished)))
    .listen(Number(process.env.TALLY_PORT), "127.0.0.1");
