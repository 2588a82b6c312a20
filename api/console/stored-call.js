// One stored call: how it fared, its request and its last answer.

import { limitFor, readBody } from "./answer-body.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import { bytes, capitalized, count } from "./format.js";
import { backgroundAddress, currentPath, keysAddress, runsAddress } from "./page.js";
import { Reading } from "./reading.js";
import { hiddenStateNotice } from "./state.js";
import { ALARMS, RUNS, actionsOnOne, shortId } from "./stored-actions.js";
import { badge, callout, card, code, emptyState, facts, functionLink } from "./widgets.js";
import { pageHeader, statusBadge, timestamp } from "./widgets.js";

/** @import { Body } from "./answer-body.js" */
/** @import { Child } from "./dom.js" */
/** @import { Page, View } from "./page.js" */
/** @import { StoredCall, StoredMessage } from "./types.js" */
/** @import { Tone } from "./widgets.js" */
/** @typedef {Omit<StoredMessage, "body"> & Body & {hex?: string, size: number, shown: number}} Excerpt */
/** @typedef {StoredCall & {envelope?: Excerpt, answer?: Excerpt}} Data */

/** @type {Record<StoredCall["state"], Tone>} */
const TONES = {
  waiting: "info",
  running: "info",
  succeeded: "good",
  failed: "warn",
  cancelled: "quiet",
  dead: "bad",
};
/** @type {Record<string, string | undefined>} */
const REASONS = {
  http_3xx: "Redirected by the function",
  http_4xx: "Refused by the function",
  "retries exhausted": "Out of attempts",
  expired: "Too old to try again",
  run_failed: "The run failed",
  answer_too_large: "Its answer is too large",
  destination_full: "Its destination is full",
  chain_too_deep: "Its chain of calls is too deep",
};
const HEX_BYTES = 256;

/** @param {StoredCall} call */
export function reasonOf({ reason }) {
  return REASONS[reason] ?? capitalized(reason);
}

/** What made the call, unless a caller did. @param {StoredCall} call */
export function originOf({ trigger, key }) {
  if (trigger === ALARMS) return key ? `the alarm of the key ${key}` : "a key's alarm";
  if (trigger === RUNS) return key ? `the run ${key}` : "a workflow's run";
  return trigger ? `from the trigger ${trigger}` : key && `for the key ${key}`;
}

/**
 * @param {Page} page @param {{namespace: string, name: string}} fn @param {string} id
 * @returns {View<Data>}
 */
export function storedCallView(page, fn, id) {
  const ownPath = currentPath();
  const reading = new Reading(
    () => readCall(fn.namespace, id),
    ({ envelope, answer }) => (envelope?.size ?? 0) + (answer?.size ?? 0),
  );
  const onDone = (/** @type {string} */ action) => {
    reading.expire();
    if (action === "purge" && currentPath() === ownPath) location.replace(backgroundAddress(fn));
  };
  return {
    title: `Call ${shortId(id)}`,
    load: () => reading.load(),
    render: (call) => [
      pageHeader(
        `Call ${shortId(id)}`,
        [
          badge(TONES[call.state] ?? "quiet", capitalized(call.state)),
          " ",
          h("a", { href: backgroundAddress(fn, call.state) }, `Stored calls of ${fn.name}`),
        ],
        actionsOnOne(page, call, { onDone }),
      ),
      diagnosis(call),
      card("Details", facts(details(call))),
      call.hidesState
        ? hiddenStateNotice("the run's request and answer")
        : h("div.columns.halves", {}, requestCard(call), answerCard(call)),
    ],
  };
}

/** @param {string} namespace @param {string} id @returns {Promise<Data>} */
async function readCall(namespace, id) {
  const call = await get("/admin/stored-calls/show", { namespace, id });
  const [envelope, answer] = [call.envelope, call.answer].map((one) => one && excerptOf(one));
  return { ...call, envelope, answer };
}

/** @param {Data} call */
function diagnosis(call) {
  if (call.state === "succeeded" || !(call.reason || call.cause)) return undefined;
  const title = call.reason ? reasonOf(call) : "The last attempt failed";
  const tone = call.state === "dead" ? "bad" : "warn";
  return callout(tone, title, call.reason && code(call.reason), h("pre", {}, call.cause));
}

/** @param {Data} call */
function details(call) {
  const { trigger, key } = call;
  const fn = { namespace: call.namespace, name: call.function };
  const isRun = trigger === RUNS;
  const href = isRun ? runsAddress(fn, key) : keysAddress(fn, key);
  /** @type {[string, Child][]} */
  const entries = [
    ["Id", code(call.id)],
    ["Function", functionLink(fn)],
    ["Trigger", trigger === ALARMS ? "the key's alarm" : !isRun && trigger],
    [isRun ? "Run" : "Key", key && h("a", { href }, key)],
    ["Attempts", count(call.attempts)],
    ["Accepted", timestamp(call.enqueuedAt)],
    ["Due", call.dueAt && timestamp(call.dueAt)],
    ["Ended", call.endedAt && timestamp(call.endedAt)],
  ];
  return entries.filter(([, value]) => value);
}

/** @param {Data} call */
function requestCard({ envelope }) {
  if (!envelope) {
    const why = "It is deleted once the call has succeeded or was cancelled.";
    return card("Request", emptyState("The request is gone", why));
  }
  const line = h("pre.request-line", {}, `${envelope.method} ${envelope.path}`);
  const size = h("span.muted", {}, bytes(envelope.size));
  return card("Request", [line, content("Request", envelope)], size);
}

/** @param {Data} call */
function answerCard({ answer, statusCode }) {
  const status = statusCode > 0 && statusBadge(statusCode);
  if (!answer) return card("Last answer", emptyState("No answer is stored"), status);
  const aside = h("div.tools", {}, status, h("span.muted", {}, bytes(answer.size)));
  return card("Last answer", content("Answer", answer), aside);
}

/** @param {string} label @param {Excerpt} message */
function content(label, { headers, text, image, hex, size, shown }) {
  const notes = [
    hex && "The body is not text.",
    shown < size && `Only the first ${bytes(shown)} are shown.`,
  ].filter(Boolean);
  const body = image
    ? h("div.body", {}, h("img", { src: image, alt: `${label} body` }))
    : h("pre.body", { tabindex: 0, role: "group", "aria-label": `${label} body` }, text ?? hex);
  return [
    size > 0 ? body : emptyState("No body"),
    notes.length > 0 && h("p.footnote", {}, notes.join(" ")),
    headers.length > 0 &&
      h("div.headers", { role: "group", "aria-label": `${label} headers` }, facts(headers)),
  ];
}

/** Decodes only what is shown, and lets go of the rest. @param {StoredMessage} message @returns {Excerpt} */
function excerptOf({ body, ...head }) {
  const type = head.headers.find(([name]) => name.toLowerCase() === "content-type")?.[1] ?? "";
  const padding = body.slice(-2).replace(/[^=]/g, "").length;
  const size = (body.length / 4) * 3 - padding;
  const limit = limitFor(type);
  const start = atob(body.slice(0, 4 * Math.ceil(limit / 3))).slice(0, limit);
  const kept = Uint8Array.from(start, (character) => character.charCodeAt(0));
  const read = readBody(kept, type, size <= limit);
  if (read.image || read.text !== undefined) return { ...head, ...read, size, shown: kept.length };
  const first = [...kept.subarray(0, HEX_BYTES)];
  const hex = first.map((byte) => byte.toString(16).padStart(2, "0")).join(" ");
  return { ...head, hex, size, shown: first.length };
}
