// The page for a visitor without a session.

import { h } from "./dom.js";
import { brand } from "./shell.js";

/** @param {string} problem @param {(pasted: string) => void} submit */
export function signInPage(problem, submit) {
  const onsubmit = (/** @type {SubmitEvent & {target: HTMLFormElement}} */ event) => {
    event.preventDefault();
    submit(event.target.token.value);
  };
  const field = h(
    "div.field",
    {},
    h("label", { for: "token" }, "Or paste the link, or the admin token"),
    h("input", { id: "token", type: "password", autocomplete: "off", required: true }),
  );
  return h(
    "main.sign-in",
    {},
    brand(),
    h(
      "form.card",
      { onsubmit },
      h("h1", {}, "Sign in"),
      problem && h("p.callout.warn", { role: "alert" }, problem),
      h("p.muted", {}, "Run this in a terminal, and open the link that it prints."),
      h("pre.commands", {}, "troupe console"),
      field,
      h("button.primary", { type: "submit" }, "Sign in"),
    ),
  );
}
