// Calls an AWS Lambda handler as API Gateway's HTTP APIs do, with version 2.0 of their payload.
"use strict";

const { randomUUID } = require("node:crypto");
const path = require("node:path");
const { buffer } = require("node:stream/consumers");
const { traceErrors } = require("./failure.js");
const { makeEvent } = require("./lambda-event.js");

// Without these, a handler that takes no callback has no way to answer after it has returned.
const MAY_ANSWER_LATER = /\.(succeed|fail|done)\b|\barguments\b|\.\.\.|\[native code\]/;
const FRAMING = /^(content-length|transfer-encoding|connection)$/i;

/**
 * Sets what Lambda's libraries read as they are imported. The function's own variables win.
 * @param {import("./entry-point.js").Entry} entry
 */
function setLambdaVariables({ file, exportName }) {
  const stem = path.relative(process.cwd(), file).replace(/\.[cm]?js$/, "");
  const defaults = {
    _HANDLER: `${stem}.${exportName || "handler"}`,
    AWS_EXECUTION_ENV: `AWS_Lambda_nodejs${Number.parseInt(process.versions.node)}.x`,
    AWS_LAMBDA_FUNCTION_MEMORY_SIZE: "128",
    AWS_LAMBDA_FUNCTION_TIMEOUT: "60",
    AWS_LAMBDA_FUNCTION_NAME: "function",
    AWS_LAMBDA_FUNCTION_VERSION: "$LATEST",
    AWS_LAMBDA_INITIALIZATION_TYPE: "on-demand",
    AWS_REGION: process.env.AWS_DEFAULT_REGION ?? "us-east-1",
    AWS_DEFAULT_REGION: process.env.AWS_REGION ?? "us-east-1",
    LAMBDA_TASK_ROOT: process.cwd(),
  };
  for (const [name, value] of Object.entries(defaults)) process.env[name] ??= value;
}

/**
 * @param {Function} handler
 * @returns {import("./app.js").Listener}
 */
function lambdaListener(handler) {
  const mayAnswerLater = handler.length >= 3 || MAY_ANSWER_LATER.test(String(handler));
  return async (request, response) => {
    const requestId = request.headers["x-fission-request-id"] ?? randomUUID();
    const event = makeEvent(request, await buffer(request), requestId);
    const result = await new Promise((succeed, fail) => {
      /** @type {(error?: unknown, result?: unknown) => void} */
      const done = (error, result) => (error ? fail(error) : succeed(result));
      const context = { ...describeCall(request, requestId), succeed, fail, done };
      const returned = traceErrors(response, () => handler(event, context, done));
      if (typeof returned?.then === "function") returned.then(succeed, fail);
      else if (!mayAnswerLater || returned?.statusCode) succeed(returned);
    });
    send(response, result);
  };
}

/**
 * @param {import("node:http").IncomingMessage} request
 * @param {string} requestId
 */
function describeCall({ headers }, requestId) {
  const { env } = process;
  const functionName = headers["x-fission-function-name"] ?? env.AWS_LAMBDA_FUNCTION_NAME;
  const deadline = Date.now() + 1000 * Number(env.AWS_LAMBDA_FUNCTION_TIMEOUT);
  return {
    awsRequestId: requestId,
    callbackWaitsForEmptyEventLoop: true,
    functionName,
    functionVersion: env.AWS_LAMBDA_FUNCTION_VERSION,
    invokedFunctionArn: `arn:aws:lambda:${env.AWS_REGION}:000000000000:function:${functionName}`,
    logGroupName: `/aws/lambda/${functionName}`,
    logStreamName: String(process.pid),
    memoryLimitInMB: env.AWS_LAMBDA_FUNCTION_MEMORY_SIZE,
    getRemainingTimeInMillis: () => Math.max(0, deadline - Date.now()),
  };
}

/**
 * @param {import("node:http").ServerResponse} response
 * @param {any} result without a `statusCode`, it is the body
 */
function send(response, result) {
  if (result?.statusCode === undefined) {
    const body = typeof result === "string" ? result : JSON.stringify(result ?? null);
    result = { statusCode: 200, headers: { "Content-Type": "application/json" }, body };
  }
  const { statusCode, headers, multiValueHeaders, cookies, isBase64Encoded } = result;
  const [status, body] = [Number(statusCode), result.body ?? ""];
  if (!Number.isInteger(status) || status < 200 || status > 999) {
    throw new TypeError(`the statusCode is ${statusCode}. Give an integer from 200 to 999`);
  }
  if (typeof body !== "string") {
    throw new TypeError("the body is not a string. Use JSON.stringify, or base64 for bytes");
  }
  response.statusCode = status;
  response.setHeader("Content-Type", "text/plain; charset=utf-8");
  for (const [name, value] of Object.entries({ ...headers, ...multiValueHeaders })) {
    if (value === undefined || value === null || FRAMING.test(name)) continue;
    response.setHeader(name, [value].flat().map(asBytes));
  }
  for (const cookie of cookies ?? []) response.appendHeader("Set-Cookie", asBytes(cookie));
  response.end(Buffer.from(body, isBase64Encoded ? "base64" : "utf8"));
}

/** @param {unknown} value a header's, which Node takes as one character for each byte */
const asBytes = (value) => Buffer.from(String(value)).toString("latin1");

module.exports = { lambdaListener, setLambdaVariables };
