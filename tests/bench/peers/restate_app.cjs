// For each kind of work, Restate's handlers of a plain call, of a counter and of three steps.

const http2 = require("node:http2");
const { createEndpointHandler, object, service } = require("@restatedev/restate-sdk");
const tally = require("./tally.cjs");
const WORK = require("./work.cjs");

const plain = (work) => async () => {
  await work();
  tally.count();
  return "hello";
};

const counter = (work) => async (context) => {
  const count = ((await context.get("count")) ?? 0) + 1;
  await work();
  context.set("count", count);
  return count;
};

// In a service it has the journal of one of Restate's workflows, without the cost of a key.
const steps = (work) => async (context) => {
  let total = 0;
  for (const name of ["first", "second", "third"]) {
    total = await context.run(name, async () => {
      await work();
      return total + 1;
    });
  }
  if (total === 3) tally.count();
  return total;
};

const handlers = (make) =>
  Object.fromEntries(Object.entries(WORK).map(([name, work]) => [name, make(work)]));

const services = [
  service({ name: "bench", handlers: handlers(plain) }),
  service({ name: "steps", handlers: handlers(steps) }),
  ...Object.entries(WORK).map(([name, work]) => object({ name, handlers: { add: counter(work) } })),
];

http2
  .createServer(createEndpointHandler({ services }))
  .listen(Number(process.env.PORT), "127.0.0.1", tally.listen);
