// Reads a load call. Its variables may be secrets, so no message quotes the body.
"use strict";

const path = require("node:path");

// This header marks a load call whose body has `variables`, and an answer that has set them.
const VARIABLES_HEADER = "X-Troupe-Variables";
// This one marks a load call whose body has `handler`, and an answer that serves that format.
const HANDLER_HEADER = "X-Troupe-Handler";
const MAX_FILE_NAME_CHARACTERS = 60;

/**
 * @typedef {object} LoadRequest
 * @property {string} codePath a file or a folder
 * @property {string} entryPoint
 * @property {string} handler the format, or empty for Fission's
 * @property {string} fileName the user's name for a single file, safe as a path; or empty
 * @property {Record<string, string>} [variables]
 */

class BadRequest extends Error {
  status = 400;
}

/**
 * @param {import("express").Request} request whose body is text
 * @returns {LoadRequest}
 */
function readLoadRequest(request) {
  const body = parseJson(request.body);
  const [codePath, entryPoint] = request.path.startsWith("/v2/")
    ? [body?.filepath, body?.functionName ?? ""]
    : [path.join(process.env.USERFUNCVOL ?? "/userfunc", "user"), ""];
  if (typeof codePath !== "string" || typeof entryPoint !== "string") {
    throw new BadRequest("expected JSON with filepath and functionName");
  }
  const [handler, fileName] = [body?.handler ?? "", body?.fileName ?? ""];
  if (typeof handler !== "string" || typeof fileName !== "string") {
    throw new BadRequest("expected handler and fileName to be text");
  }
  const hasVariables = request.get(VARIABLES_HEADER) === "1";
  const variables = hasVariables ? checkVariables(body?.variables) : undefined;
  return { codePath, entryPoint, handler, fileName: safeFileName(fileName), variables };
}

/**
 * The name goes into paths and into a comment in the code, where white space would end it.
 * @param {string} name
 */
function safeFileName(name) {
  const safe = path.basename(name).replace(/[^\w.\u00c0-\u167f\u3040-\ud7a3-]/g, "_");
  return safe.slice(-MAX_FILE_NAME_CHARACTERS).replace(/^\.+$/, "");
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
    if (/\p{Surrogate}/u.test(`${name}=${value}`)) {
      throw new BadRequest("a variable holds a lone surrogate, which is not text");
    }
  }
  return given;
}

module.exports = { HANDLER_HEADER, VARIABLES_HEADER, readLoadRequest };
