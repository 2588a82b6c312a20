// Describes a request as version 2.0 of API Gateway's event.
"use strict";

const { isUtf8 } = require("node:buffer");
const { decodeHeader } = require("../request-text.js");

const TEXT_TYPE = /^text\/|^application\/([\w.-]+\+)?(json|xml|javascript|yaml|graphql)\b/i;
const ROUTE_VARIABLE = "x-fission-params-";

/**
 * @param {import("node:http").IncomingMessage} request
 * @param {Buffer} body
 * @param {string} requestId
 */
function makeEvent(request, body, requestId) {
  const [, rawPath, rawQueryString] = /^([^?]*)\??(.*)$/s.exec(request.url ?? "") ?? [];
  const pairs = request.rawHeaders.flatMap((name, at, all) =>
    at % 2 === 0 ? [[name.toLowerCase(), decodeHeader(all[at + 1])]] : [],
  );
  const headers = joinRepeated(pairs.filter(([name]) => name !== "cookie"));
  const cookies = pairs
    .flatMap(([name, value]) => (name === "cookie" ? value.split(/;\s*/) : []))
    .filter(Boolean);
  const variables = pairs
    .filter(([name]) => name.startsWith(ROUTE_VARIABLE))
    .map(([name, value]) => [name.slice(ROUTE_VARIABLE.length), value]);
  const isText = TEXT_TYPE.test(headers["content-type"] ?? "") && isUtf8(body);
  const domainName = (headers.host ?? "").replace(/:\d+$/, "");
  const now = new Date();
  const [, day, month, year, clock] = now.toUTCString().split(" ");

  // The gateway leaves out what would be empty.
  return {
    version: "2.0",
    routeKey: "$default",
    rawPath,
    rawQueryString,
    ...(cookies.length > 0 && { cookies }),
    headers,
    ...(rawQueryString && {
      queryStringParameters: joinRepeated(new URLSearchParams(rawQueryString)),
    }),
    ...(variables.length > 0 && { pathParameters: ignoringCase(joinRepeated(variables)) }),
    requestContext: {
      accountId: "anonymous",
      apiId: "troupe",
      domainName,
      domainPrefix: domainName.split(".")[0],
      http: {
        method: request.method,
        path: rawPath,
        protocol: "HTTP/1.1",
        sourceIp: request.socket.remoteAddress ?? "",
        userAgent: headers["user-agent"] ?? "",
      },
      requestId,
      routeKey: "$default",
      stage: "$default",
      time: `${day}/${month}/${year}:${clock} +0000`,
      timeEpoch: now.getTime(),
    },
    ...(body.length > 0 && { body: body.toString(isText ? "utf8" : "base64") }),
    isBase64Encoded: body.length > 0 && !isText,
  };
}

/**
 * @param {Iterable<string[]>} pairs
 * @returns {Record<string, string>}
 */
function joinRepeated(pairs) {
  const joined = new Map();
  for (const [name, value] of pairs) {
    joined.set(name, joined.has(name) ? `${joined.get(name)},${value}` : value);
  }
  return Object.fromEntries(joined);
}

/**
 * A route's `{userId}` arrives in a header's name, which has lost its case.
 * @param {Record<string, string>} variables
 */
function ignoringCase(variables) {
  return new Proxy(variables, {
    get: (target, name) => Reflect.get(target, name) ?? target[String(name).toLowerCase()],
  });
}

module.exports = { makeEvent };
