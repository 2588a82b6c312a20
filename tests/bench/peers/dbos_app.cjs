// Starts a DBOS workflow for each request, and answers once that is committed.
// A queue would add polling and a third commit.

const http = require("node:http");
const { DBOS } = require("@dbos-inc/dbos-sdk");
const tally = require("./tally.cjs");
const WORK = require("./work.cjs");

const workflows = new Map();
for (const [name, work] of Object.entries(WORK)) {
  const run = async () => {
    await work();
    return "hello";
  };
  workflows.set(`/${name}`, DBOS.registerWorkflow(run, { name }));
}

async function accept(request, response) {
  const handle = await DBOS.startWorkflow(workflows.get(request.url))();
  response.statusCode = 202;
  response.end(JSON.stringify({ id: handle.workflowID }));
  await handle.getResult();
  tally.count();
}

// With no Conductor key and no OTLP, it talks only to its database. A larger pool is no faster.
DBOS.setConfig({
  name: "bench",
  systemDatabaseUrl: process.env.DATABASE_URL,
  enableOTLP: false,
  tracingEnabled: false,
  logLevel: "warn",
});
DBOS.launch().then(() =>
  http.createServer(accept).listen(Number(process.env.PORT), "127.0.0.1", tally.listen),
);
