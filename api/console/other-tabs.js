// Signs in the tab that the user opens from one of the console's links. Nothing is stored for it:
// the new tab asks, and gets the session only if the user has just opened that very link here.
// A tab that another site opens therefore stays signed out.

import { endSession, sessionToken, startSession } from "./session.js";

// Long enough to choose from a link's menu.
const OFFER_MS = 30_000;
const MAX_OFFERS = 20;

const channel = new BroadcastChannel("troupe-console");
const ownId = Math.random();
/** Each is good for one tab. @type {{address: string, until: number}[]} */
let offers = [];

/** @param {() => void} onSignedIn */
export function joinOtherTabs(onSignedIn) {
  for (const type of ["click", "auxclick", "contextmenu"]) {
    addEventListener(type, (event) => offerLink(/** @type {MouseEvent} */ (event)));
  }
  channel.onmessage = ({ data }) => {
    const token = sessionToken();
    if (token && data.type === "sign-out") endSession();
    else if (token && data.type === "ask" && takeOffer(data.address)) {
      channel.postMessage({ type: "session", to: data.from, token });
    } else if (!token && data.type === "session" && data.to === ownId) {
      startSession(data.token);
      onSignedIn();
    }
  };
  if (!sessionToken()) channel.postMessage({ type: "ask", from: ownId, address: location.href });
}

/** No copy of the session is left in a tab that the user has forgotten. */
export function signOutEverywhere() {
  offers = [];
  channel.postMessage({ type: "sign-out" });
  endSession();
}

/** @param {MouseEvent} event */
function offerLink(event) {
  const link = event.target instanceof Element && event.target.closest("a");
  const staysHere = event.type === "click" && !(event.ctrlKey || event.metaKey || event.shiftKey);
  if (!link || staysHere || !event.isTrusted) return;
  offers = [...offers, { address: link.href, until: Date.now() + OFFER_MS }].slice(-MAX_OFFERS);
}

/** @param {string} address */
function takeOffer(address) {
  const found = offers.find((offer) => offer.address === address && offer.until > Date.now());
  offers = offers.filter((offer) => offer !== found);
  return Boolean(found);
}
