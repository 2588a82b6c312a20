// Reads a load call. Its variables may be secrets, so no message quotes the body.
"use strict";

const path = require("node:path");

// On a load call it says that the body has `variables`, and on the answer that they were set.
const VARIABLES_HEADER = "X-Troupe-Variables";

class BadRequest extends Error {
  status = 400;
}

/**
 * @param {import("express").Request} request whose body is text
 * @returns {{codePath: string, entryPoint: string, variables?: Record<string, string>}}
 */
function readLoadRequest(request) {
  const body = parseJson(request.body);
  const [codePath, entryPoint] = request.path.startsWith("/v2/")
    ? [body?.filepath, body?.functionName ?? ""]
    : [path.join(process.env.USERFUNCVOL ?? "/userfunc", "user"), ""];
  if (typeof codePath !== "string" || typeof entryPoint !== "string") {
    throw new BadRequest("expected JSON with filepath and functionName");
  }
  if (request.get(VARIABLES_HEADER) !== "1") return { codePath, entryPoint };
  return { codePath, entryPoint, variables: checkVariables(body?.variables) };
}

/** @param {string} text */
function parseJson(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** @param {any} given */
function checkVariables(given) {
  if (typeof given !== "object" || given === null || Array.isArray(given)) {
    throw new BadRequest("expected JSON with an object named variables");
  }
  for (const [name, value] of Object.entries(given)) {
    if (name === "" || name.includes("=") || name.includes("\0")) {
      throw new BadRequest("a variable's name is empty, or holds '=' or a NUL byte");
    }
    if (typeof value !== "string" || value.includes("\0")) {
      throw new BadRequest(`variable ${name} must be text without a NUL byte`);
    }
  }
  return given;
}

module.exports = { VARIABLES_HEADER, readLoadRequest };
