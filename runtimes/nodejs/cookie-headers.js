// Debian's Node.js 18 joins the Set-Cookie lines of fetch's Headers, and a browser then keeps only
// the first cookie.
"use strict";

// The comma in a date is not followed by a name and an equals sign.
const BETWEEN_COOKIES = /, (?=[^\s;,=]+=)/;

/** Naming `Headers` loads all of fetch, so call this only for code that may use it. */
function keepCookiesApart() {
  if (!process.versions.node.startsWith("18.")) return;
  const prototype = /** @type {any} */ (Headers.prototype);
  if (prototype.getSetCookie) return;
  const joined = prototype.entries;

  /** @this {Headers} */
  prototype.getSetCookie = function () {
    return this.get("set-cookie")?.split(BETWEEN_COOKIES) ?? [];
  };
  /** @this {Headers} */
  prototype.entries = prototype[Symbol.iterator] = function* () {
    for (const [name, value] of joined.call(this)) {
      if (name !== "set-cookie") yield [name, value];
      else for (const cookie of this.getSetCookie()) yield [name, cookie];
    }
  };
}

module.exports = { keepCookiesApart };
