// What operations give.
"use strict";

const { parse } = require("./json.js");

class Content {
  #charset;

  /** @param {Buffer} body */
  constructor(body, charset = "utf-8") {
    this.body = body;
    this.#charset = charset;
  }

  get text() {
    try {
      return new TextDecoder(this.#charset).decode(this.body);
    } catch {
      return this.body.toString(); // The charset is unknown.
    }
  }

  json() {
    return parse(this.text);
  }
}

class Response extends Content {
  /**
   * @param {number} status
   * @param {import("node:http").IncomingHttpHeaders} headers
   * @param {Buffer} body
   */
  constructor(status, headers, body) {
    super(body, /charset="?([\w-]+)/i.exec(headers["content-type"] ?? "")?.[1]);
    this.status = status;
    this.headers = headers;
  }
}

class Entry extends Content {
  /**
   * @param {Buffer} body
   * @param {number} version
   */
  constructor(body, version) {
    super(body);
    this.version = version;
  }
}

module.exports = { Content, Entry, Response };
