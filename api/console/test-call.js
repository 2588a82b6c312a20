// The form that calls a function, and its answer.

import { messageOf } from "./api.js";
import { METHODS, call, requestFor, takesBody } from "./call.js";
import { h, withValue } from "./dom.js";
import { bytes, milliseconds } from "./format.js";
import { badge, button, callout, card, emptyState, facts, field, statusBadge } from "./widgets.js";

/** @import { Answer, Draft } from "./call.js" */
/** @import { Child, Props } from "./dom.js" */
/** @import { Page } from "./page.js" */

export class TestCall {
  #page;
  #namespace;
  #name;
  /** @type {Draft} */
  #draft = { method: "GET", path: "", headers: "", body: "" };
  /** @type {AbortController | undefined} */
  #running;
  /** @type {Answer | undefined} */
  #answer;
  #problem = "";

  /** @param {Page} page @param {string} namespace @param {string} name */
  constructor(page, namespace, name) {
    this.#page = page;
    this.#namespace = namespace;
    this.#name = name;
  }

  cancel() {
    this.#running?.abort();
  }

  /** @param {boolean} needsKey */
  render(needsKey) {
    const answer = this.#answer;
    const advice = [
      "A test call really runs the function, and needs no route.",
      needsKey && " Name its key in the header X-Troupe-Key.",
    ];
    const waiting = this.#running
      ? emptyState("Waiting for the answer")
      : emptyState("No answer yet", advice);
    const response = card(
      "Response",
      [
        this.#problem && callout("bad", "The call failed", h("p", {}, this.#problem)),
        answer ? content(answer) : !this.#problem && waiting,
      ],
      h("div.tools", { role: "status" }, answer && outcome(answer)),
    );
    return h("div.columns.even", {}, card("Request", this.#form()), response);
  }

  #form() {
    const options = METHODS.map((method) => h("option", {}, method));
    const submit = (/** @type {Event} */ event) => {
      event.preventDefault();
      this.#send();
    };
    const onkeydown = (/** @type {KeyboardEvent} */ event) => {
      if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) submit(event);
    };
    return h(
      "form.request",
      { onsubmit: submit, onkeydown },
      this.#field("Method", "method", "select", {}, options),
      this.#field("Path and query", "path", "input", { placeholder: "/?name=world" }),
      this.#field("Headers", "headers", "textarea", {
        rows: 3,
        placeholder: "Content-Type: application/json",
      }),
      takesBody(this.#draft.method) && this.#field("Body", "body", "textarea", { rows: 8 }),
      h(
        "div.tools",
        {},
        h("button.primary", { type: "submit", "aria-disabled": Boolean(this.#running) }, "Send"),
        this.#running && button("Cancel", () => this.cancel()),
      ),
    );
  }

  /** @param {string} label @param {keyof Draft} name @param {string} tag @param {Props} props @param {Child} [children] */
  #field(label, name, tag, props, children) {
    const oninput = withValue((value) => {
      this.#draft[name] = value;
      this.#page.redraw();
    });
    const control = { ...props, value: this.#draft[name], oninput };
    return field(`call-${name}`, label, tag, control, children);
  }

  async #send() {
    if (this.#running) return;
    const { signal } = (this.#running = new AbortController());
    this.#answer = undefined;
    this.#problem = "";
    this.#page.redraw();
    try {
      for await (const answer of call(
        requestFor(this.#namespace, this.#name, this.#draft),
        signal,
      )) {
        this.#answer = answer;
        this.#page.redraw();
      }
    } catch (error) {
      if (signal.aborted) this.#problem = "You cancelled it. The function may have run.";
      else this.#problem = this.#answer ? "The answer was cut off." : messageOf(error);
    }
    this.#running = undefined;
    this.#page.redraw();
    this.#page.reload();
  }
}

/** @param {Answer} answer */
function outcome({ status, tookMs, size, isCut }) {
  return [
    status ? statusBadge(status) : badge("info", "Redirect"),
    h("span.muted", {}, `${milliseconds(tookMs)} · ${isCut ? "over " : ""}${bytes(size)}`),
  ];
}

/** @param {Answer} answer */
function content(answer) {
  const { status, headers, size, isCut } = answer;
  if (status === 0) {
    const advice = "The console follows none, and a browser hides the rest. Use troupe fn test.";
    return emptyState("The function answered with a redirect", advice);
  }
  return [
    bodyOf(answer),
    isCut && h("p.footnote", {}, `Only the first ${bytes(size)} were read.`),
    h("div.headers", { role: "group", "aria-label": "Response headers" }, facts(headers)),
  ];
}

/** @param {Answer} answer */
function bodyOf({ body: { text, image }, size, isOver }) {
  if (size === 0) return emptyState("No body");
  if (image) return h("div.body", {}, h("img", { src: image, alt: "The image in the response" }));
  if (text === undefined) return emptyState(isOver ? "The body is not text" : "Reading the body");
  return h("pre.body", { tabindex: 0, role: "group", "aria-label": "Response body" }, text);
}
