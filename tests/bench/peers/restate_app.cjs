// A Restate service with a handler for each kind of work.

const http2 = require("node:http2");
const { createEndpointHandler, service } = require("@restatedev/restate-sdk");
const tally = require("./tally.cjs");
const WORK = require("./work.cjs");

const handlers = {};
for (const [name, work] of Object.entries(WORK)) {
  handlers[name] = async () => {
    await work();
    tally.count();
    return "hello";
  };
}

http2
  .createServer(createEndpointHandler({ services: [service({ name: "bench", handlers })] }))
  .listen(Number(process.env.PORT), "127.0.0.1", tally.listen);
