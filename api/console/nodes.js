// The nodes, with their log levels and draining.

import { ask, perform } from "./actions.js";
import { post } from "./api.js";
import { h, withValue } from "./dom.js";
import { drainNode, drainedOwnNode, loadNodes, wasDrained } from "./drains.js";
import { NONE, span } from "./format.js";
import { badge, button, detail, pageHeader, table } from "./widgets.js";

/** @import { Page, View } from "./page.js" */
/** @import { TroupeNode } from "./types.js" */
/** @import { Column } from "./widgets.js" */

const LOG_LEVELS = ["debug", "info", "warn", "error"];

/** @param {Page} page @returns {View<{nodes: TroupeNode[]}>} */
export function nodesView(page) {
  return {
    title: "Nodes",
    load: loadNodes,
    render: ({ nodes }) => [
      pageHeader("Nodes", "A log level lasts until its node restarts."),
      h(
        "div.card",
        { tabindex: -1 },
        table("Nodes", columns(page, nodes.length === 1), nodes, (row) => row.name),
      ),
    ],
  };
}

/** @param {Page} page @param {boolean} isAlone @returns {Column<TroupeNode>[]} */
function columns(page, isAlone) {
  return [
    { title: "Node", class: "wide", cell: nameAndTroubles },
    { title: "State", cell: state },
    { title: "Roles", class: "wraps", cell: roles },
    { title: "Version", class: "minor", cell: (row) => row.version || NONE },
    {
      title: "Uptime",
      class: "number minor",
      cell: ({ uptimeSeconds }) => (uptimeSeconds === undefined ? NONE : span(uptimeSeconds)),
    },
    { title: "Log level", cell: (row) => logLevel(page, row) },
    {
      title: "Action",
      class: "number",
      cell: (row) =>
        row.error
          ? NONE
          : button("Drain", () => drain(page, row.name, isAlone), {
              "aria-label": `Drain ${row.name}`,
            }),
    },
  ];
}

/** @param {TroupeNode} node */
function nameAndTroubles({ name, address, error, links = [] }) {
  const down = links.filter((link) => !link.up && !wasDrained(link.node));
  return [
    h("span.name", {}, name),
    detail(address),
    detail(error, wasDrained(name) ? undefined : "bad"),
    down.map((link) => detail(`No link to ${link.node}. ${link.error ?? ""}`, "warn")),
  ];
}

/** @param {TroupeNode} node */
function state({ name, error, draining, ready }) {
  if (wasDrained(name) && (error || name === drainedOwnNode())) return badge("quiet", "Drained");
  if (error) return badge("bad", "Unreachable");
  if (draining) return badge("warn", "Draining");
  return ready ? badge("good", "Ready") : badge("warn", "Not ready");
}

/** @param {TroupeNode} node */
function roles({ roles = [], holds = [] }) {
  return [roles.join(", "), detail(holds.length > 0 && `active as ${holds.join(", ")}`)];
}

/** @param {Page} page @param {TroupeNode} node */
function logLevel(page, { name, logLevel }) {
  if (!logLevel) return NONE;
  const onchange = withValue((level) =>
    perform(page, async () => {
      await post("/admin/nodes/log-level", { node: name, level });
      return `${name} now logs at level ${level}.`;
    }),
  );
  const options = [...new Set([...LOG_LEVELS, logLevel])].map((level) => h("option", {}, level));
  return h("select", { "aria-label": `Log level of ${name}`, value: logLevel, onchange }, options);
}

/** @param {Page} page @param {string} node @param {boolean} isAlone */
async function drain(page, node, isAlone) {
  const effect = [
    h("p", {}, "It takes no new calls, finishes those it has, hands over its roles and exits."),
    isAlone && h("p.bad", {}, "It is the only node: nothing answers until it is started again."),
  ];
  if (!(await ask(`Drain ${node}?`, effect, "Drain"))) return;
  await perform(page, async () => {
    await drainNode(node);
    return `${node} is draining.`;
  });
}
