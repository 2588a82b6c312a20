// What the stand-in records and answers.
"use strict";

const { Content, Response } = require("../values.js");

class Call extends Content {
  /**
   * @param {object} parts
   * @param {string} parts.function
   * @param {string} [parts.key]
   * @param {string} [parts.method]
   * @param {string} [parts.path] with the query
   * @param {Record<string, string>} [parts.headers]
   * @param {Buffer} parts.body
   * @param {number} dueAt
   */
  constructor({ function: name, key, method = "POST", path = "/", headers = {}, body }, dueAt) {
    super(body);
    // The stand-in has one version of each function.
    this.function = name.split(":")[0];
    this.key = key;
    this.method = method;
    this.path = path;
    this.headers = headers;
    this.dueAt = new Date(dueAt);
  }
}

class Event extends Content {
  /**
   * @param {string} topic
   * @param {string | undefined} contentType
   * @param {Buffer} body
   */
  constructor(topic, contentType, body) {
    super(body);
    this.topic = topic;
    this.contentType = contentType;
  }
}

/** @type {(status: number, value: unknown, headers?: Record<string, string>) => Response} */
function jsonAnswer(status, value, headers) {
  const body = Buffer.from(JSON.stringify(value));
  return new Response(status, { "content-type": "application/json", ...headers }, body);
}

/** The node's own refusal of a request. */
class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} code
   * @param {string} cause
   */
  constructor(status, code, cause) {
    super(cause);
    this.answer = jsonAnswer(status, { error: cause, code }, { "x-troupe-error": code });
  }
}

/** @param {unknown} error */
function answerOfRefusal(error) {
  if (error instanceof Refusal) return error.answer;
  throw error;
}

const NO_CONTENT = new Response(204, {}, Buffer.alloc(0));

module.exports = { Call, Event, NO_CONTENT, Refusal, answerOfRefusal, jsonAnswer };
