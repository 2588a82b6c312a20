// Remembers which nodes were drained, so that their silence is not shown as an outage.

import { get, post } from "./api.js";

/** @import { TroupeNode } from "./types.js" */

/** When each was known to be draining, by name. @type {Map<string, number>} */
const drained = new Map();
/** The node that serves the console, as of the last drain. */
let ownNode = "";

/** @param {string} node */
export async function drainNode(node) {
  const { actors } = await get("/admin/actors", { depth: 0 });
  await post("/admin/nodes/drain", { node });
  ownNode = actors[0].node;
  drained.set(node, Date.now());
}

/** @param {string} node */
export function wasDrained(node) {
  return drained.has(node);
}

/** The name of the node that serves the console, if that one was drained. */
export function drainedOwnNode() {
  return drained.has(ownNode) ? ownNode : undefined;
}

/** Also notes drains that others began, and forgets those of nodes that have started again. */
export async function loadNodes() {
  /** @type {{nodes: TroupeNode[]}} */
  const answer = await get("/admin/nodes");
  for (const { name, draining, uptimeSeconds = Infinity } of answer.nodes) {
    const since = drained.get(name);
    if (draining) drained.set(name, since ?? Date.now());
    else if (since && uptimeSeconds * 1000 < Date.now() - since) drained.delete(name);
  }
  return answer;
}
