// Fission's state API.
"use strict";

const { inspect } = require("node:util");
const { durationText, encode, queryText, refuseOptions } = require("./arguments.js");
const { ResponseError, TroupeError } = require("./errors.js");
const { currentCall, functionListener, perform, readOrEmpty } = require("./listener.js");
const { Entry } = require("./values.js");

const KEYS_PER_PAGE = 1000;

/** @typedef {typeof import("./index.js").state} State */

/** @type {State["get"]} */
async function get(key) {
  try {
    const response = await performInScope({ ...about("get", key), method: "GET" });
    return new Entry(response.body, versionOf(response));
  } catch (error) {
    if (error instanceof ResponseError && error.code === "not_found") return undefined;
    throw error;
  }
}

/** @type {State["set"]} */
async function set(key, value, { ttl, ifVersion, ...unknown } = {}) {
  refuseOptions(unknown);
  const headers = condition(ifVersion, 0);
  if (ttl !== undefined) headers["x-fission-state-ttl"] = durationText("ttl", ttl);
  const { body } = encode(value);
  return versionOf(await performInScope({ ...about("set", key), method: "PUT", headers, body }));
}

/** @type {State["delete"]} */
async function remove(key, { ifVersion, ...unknown } = {}) {
  refuseOptions(unknown);
  const headers = condition(ifVersion, 1);
  await performInScope({ ...about("delete", key), method: "DELETE", headers });
}

/** @type {State["list"]} */
async function list(prefix = "") {
  const found = [];
  /** @type {string | undefined} */
  let cursor;
  do {
    const target = `/v1/state${queryText({ prefix, limit: KEYS_PER_PAGE, cursor })}`;
    const page = (await performInScope({ action: "state.list", method: "GET", target })).json();
    found.push(...page.keys);
    cursor = page.cursor;
  } while (cursor);
  return found;
}

/** @type {(operation: string, key: string) => {action: string, target: string}} */
function about(operation, key) {
  if (typeof key !== "string" || ["", ".", ".."].includes(key))
    throw new TypeError(`a key must be text other than '', '.' and '..', not ${inspect(key)}`);
  const action = `state.${operation} of ${inspect(key)}`;
  return { action, target: `/v1/state/${encodeURIComponent(key)}` };
}

/** @type {(version: number | undefined, lowest: number) => Record<string, string>} */
function condition(version, lowest) {
  if (version === undefined) return {};
  if (!Number.isSafeInteger(version) || version < lowest)
    throw new TypeError(`ifVersion must be an integer from ${lowest}, not ${inspect(version)}`);
  return { "if-match": String(version) };
}

/** @param {import("./values.js").Response} response */
const versionOf = ({ headers }) => Number(headers["x-fission-state-version"]);

/** @param {import("./listener.js").Request} request */
function performInScope(request) {
  if (currentCall()?.standIn)
    throw new TroupeError("the stand-in has no key-value store", "not_configured");
  const { FISSION_STATE_URL: url, FISSION_STATE_TOKEN_PATH: scopePath = "" } = process.env;
  const scope = readOrEmpty(scopePath);
  if (!url || !scope) {
    functionListener(); // Outside Troupe, its error is the one that helps.
    throw new TroupeError(
      "this function has no state. Turn it on with 'troupe fn update --name NAME --state'",
      "not_configured",
    );
  }
  const { namespace, keyspace, token } = JSON.parse(scope);
  const headers = {
    "x-fission-state-namespace": namespace,
    "x-fission-state-keyspace": keyspace,
    ...request.headers,
  };
  return perform({ url, token }, { ...request, headers, isRepeatable: request.method === "GET" });
}

module.exports = { get, set, delete: remove, list };
