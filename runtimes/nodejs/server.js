// Starts the Node.js runtime.
"use strict";

const { prepareLoader } = require("./loader.js");

// First, so that the loader's thread starts while Express is being read.
prepareLoader();

const { createRuntime } = require("./protocol.js");
const { warmUp } = require("./warm-up.js");

// The kernel lowers this to its own limit. Node's default, 511, would refuse a burst of calls.
const BACKLOG = 65535;

function prepareProcess() {
  // One call's stray error must not take down the others in this worker.
  process.on("uncaughtException", (error) => console.error(error));
  // A container's first process ignores the signals that it does not handle.
  process.on("SIGTERM", () => process.exit(0));
  process.on("SIGINT", () => process.exit(0));
}

async function main() {
  const { TROUPE_LISTEN_FD: inherited, RUNTIME_PORT: port = "8888" } = process.env;
  delete process.env.TROUPE_LISTEN_FD;

  const { server, unload } = createRuntime();
  await warmUp(server, unload);
  if (inherited) server.listen({ fd: Number(inherited) }, BACKLOG, prepareProcess);
  else server.listen(Number(port), "0.0.0.0", BACKLOG, prepareProcess);
}

main();
