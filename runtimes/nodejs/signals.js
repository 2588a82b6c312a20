// The signals that end a worker.
"use strict";

/** @type {NodeJS.Signals[]} */
const STOP_SIGNALS = ["SIGTERM", "SIGINT"];

// What keeps Node's event loop alive. Pipes and ports are left out, since the runtime has its own.
/** @type {[RegExp, string][]} */
const KINDS_OF_WORK = [
  [/^(Timeout|Immediate)$/, "timer"],
  [/^(TCPSocketWrap|GetAddrInfoReqWrap)$/, "open connection"],
  [/^(FSReq|CloseReq)/, "file operation"],
  [/^ProcessWrap$/, "child process"],
];

/** @type {import("./protocol.js").Host} */
let runtime;

/** @param {import("./protocol.js").Host} host */
function exitOnSignals(host) {
  runtime = host;
  for (const signal of STOP_SIGNALS) process.on(signal, exitAtOnce);
}

function exitAtOnce() {
  try {
    const work = pendingWork().join(", ");
    if (work)
      console.error(
        `troupe: the worker was stopped while the function's own work still ran: ${work}`,
      );
  } finally {
    process.exit(0);
  }
}

function pendingWork() {
  for (const socket of runtime.connections) socket.unref();
  const resources = process.getActiveResourcesInfo();
  return KINDS_OF_WORK.flatMap(([names, noun]) => {
    const count = resources.filter((name) => names.test(name)).length;
    if (count < 2) return count ? [`1 ${noun}`] : [];
    return [`${count} ${noun}${noun.endsWith("s") ? "es" : "s"}`];
  });
}

module.exports = { STOP_SIGNALS, exitAtOnce, exitOnSignals };
