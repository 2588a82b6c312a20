// An app's orderly end. The node signals only when no call is open, and kills a worker that lingers.
"use strict";

const { STOP_SIGNALS, exitAtOnce } = require("../signals.js");

const AWAITING =
  "troupe: the worker is stopping, and waits up to its grace period for the function's own work:" +
  " promises given to waitUntil";

/** @type {Set<Promise<unknown>>} */
const background = new Set();

/** @param {unknown} work a promise that the worker's end waits for */
function waitUntil(work) {
  const settled = Promise.resolve(work)
    .catch((error) => console.error(error))
    .finally(() => background.delete(settled));
  background.add(settled);
}

/** @param {import("../protocol.js").Host} host */
function endInOrder({ server, connections }) {
  for (const signal of STOP_SIGNALS) {
    // Some libraries end the process only if theirs is the last listener, so this one leaves first.
    process.prependOnceListener(signal, async () => {
      const isHandledByApp = process.listenerCount(signal) > 0;
      for (const socket of [server, ...connections]) socket.unref();
      if (background.size > 0) console.error(AWAITING);
      while (background.size > 0) await Promise.all(background);
      // Otherwise the process ends as it would on its own: by `exit`, or with nothing left to do.
      if (!isHandledByApp) exitAtOnce();
    });
    process.off(signal, exitAtOnce);
  }
}

module.exports = { endInOrder, waitUntil };
