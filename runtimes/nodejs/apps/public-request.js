// Makes a request look as it did to the router, where every framework looks, so that none needs to be
// told to trust a proxy.
"use strict";

/** @typedef {import("node:http").IncomingMessage} IncomingMessage */

/** @param {IncomingMessage} request */
function showPublicRequest(request) {
  const headers = /** @type {Record<string, string | undefined>} */ (request.headers);
  const host = firstOf(headers["x-forwarded-host"]);
  if (host && host !== headers.host) setHeader(request, "host", host);

  // A connection carries one call at a time, but for many clients.
  const socket = /** @type {any} */ (request.socket);
  if (!Object.hasOwn(socket, "remoteAddress")) {
    Object.defineProperty(socket, "remoteAddress", { writable: true });
  }
  socket.remoteAddress = headers["x-fission-client-address"] ?? lastOf(headers["x-forwarded-for"]);
  socket.encrypted = firstOf(headers["x-forwarded-proto"]) === "https" || undefined;

  const url = request.url ?? "/";
  const publicUrl = headers["x-fission-full-url"] ?? url;
  const proxyPrefix = firstOf(headers["x-forwarded-prefix"])?.replace(/\/+$/, "") ?? "";
  if (publicUrl === url && !proxyPrefix) return;
  const mountPoint = proxyPrefix + routePrefix(pathOf(publicUrl), pathOf(url));
  if (!mountPoint) return;
  setHeader(request, "x-forwarded-prefix", mountPoint);
  // What Express gives an app that is mounted in another.
  Object.assign(request, { baseUrl: mountPoint, originalUrl: proxyPrefix + publicUrl });
}

/** @type {(publicPath: string, path: string) => string} */
function routePrefix(publicPath, path) {
  if (publicPath.endsWith(path)) return publicPath.slice(0, -path.length);
  return path === "/" ? publicPath : "";
}

/** @param {string} url */
const pathOf = (url) => url.split("?", 1)[0];

/** @param {string | undefined} list */
const firstOf = (list) => (list?.includes(",") ? list.split(",", 1)[0].trim() : list);

/** @param {string | undefined} list */
const lastOf = (list) => list?.slice(list.lastIndexOf(",") + 1).trim();

/**
 * @param {IncomingMessage} request
 * @param {string} name in lower case
 * @param {string} value
 */
function setHeader({ headers, rawHeaders }, name, value) {
  headers[name] = value;
  const index = rawHeaders.findIndex((text, at) => at % 2 === 0 && text.toLowerCase() === name);
  if (index < 0) rawHeaders.push(name, value);
  else rawHeaders[index + 1] = value;
}

module.exports = { showPublicRequest };
