// The session token lives in sessionStorage: no other origin or tab can read it, and unlike a
// cookie it goes with no request that the console did not make.

const KEY = "troupe-session";

/** Fires `ended`, whose `detail` says why, if the user needs to be told. */
export const sessionEvents = new EventTarget();

export function sessionToken() {
  return sessionStorage.getItem(KEY);
}

/** @param {string} token */
export function startSession(token) {
  sessionStorage.setItem(KEY, token);
}

/** @param {string | null} [token] */
export function authorization(token = sessionToken()) {
  return { Authorization: `Bearer ${token}` };
}

/** Moves the token of a sign-in link out of the address, and so out of the tab's history. */
export function takeTokenFromAddress() {
  if (!location.hash.startsWith("#token=")) return;
  const token = tokenIn(location.hash);
  history.replaceState(null, "", "#/");
  if (token) startSession(token);
}

/**
 * The admin token is traded for a session, and never stored.
 * @param {string} pasted A sign-in link, a session token or the admin token.
 */
export async function signIn(pasted) {
  const token = tokenIn(pasted);
  if (!token) throw new Error("That is neither a sign-in link nor a token.");
  const request = { method: "POST", headers: authorization(token) };
  const response = await fetch("/v1/console-session", request).catch(() => {
    throw new Error("The node does not answer. Is it running?");
  });
  const isSession = response.status === 403;
  if (response.status === 401) throw new Error("That token is wrong, or has expired.");
  if (!response.ok && !isSession) throw new Error(`The node answered ${response.status}.`);
  startSession(isSession ? token : (await response.json()).token);
}

export function endSession(why = "") {
  sessionStorage.removeItem(KEY);
  sessionEvents.dispatchEvent(new CustomEvent("ended", { detail: why }));
}

/** @param {string} text */
function tokenIn(text) {
  const token = text.trim().replace(/^.*#token=/, "");
  return /^[!-~]+$/.test(token) ? token : undefined;
}
