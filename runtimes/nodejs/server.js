// Starts the Node.js runtime.
"use strict";

const { prepareLoader } = require("./loader.js");

// Called before the other imports, so that the loader's thread starts while Express loads.
prepareLoader();

const { tagLinesOfCalls } = require("./call-log.js");
const { noteLoggedErrors } = require("./causes.js");
const { createRuntime } = require("./protocol.js");
const { exitOnSignals } = require("./signals.js");
const { warmUp } = require("./warm-up.js");

// The kernel lowers this to its own limit. Node's default, 511, would refuse a burst of calls.
const BACKLOG = 65535;

/** @param {import("./protocol.js").Host} host */
function prepareProcess(host) {
  noteLoggedErrors();
  // One call's stray error must not take down the others in this worker.
  process.on("uncaughtException", (error) => console.error(error));
  // A container's first process ignores the signals that it does not handle.
  exitOnSignals(host);
}

async function main() {
  const { TROUPE_LISTEN_FD: inherited, RUNTIME_PORT: port = "8888" } = process.env;
  delete process.env.TROUPE_LISTEN_FD;
  // A child that is started as `node` gets this Node.js, wherever it is installed.
  process.env.PATH = [`${__dirname}/bin`, process.env.PATH].filter(Boolean).join(":");

  const { host, unload } = createRuntime();
  const { server } = host;
  tagLinesOfCalls(server);
  await warmUp(server, unload);
  if (process.env.TROUPE_DEPENDENCIES) await require("./preload.js").preloadFrameworks();
  server.once("listening", () => prepareProcess(host));
  if (inherited) server.listen({ fd: Number(inherited) }, BACKLOG);
  else server.listen(Number(port), "0.0.0.0", BACKLOG);
}

main();
