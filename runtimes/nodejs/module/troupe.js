// The `troupe` module that functions import. index.d.ts describes it.
"use strict";

const { Receipt, call, publish, send } = require("./calls.js");
const { ResponseError, TroupeError, VersionConflictError } = require("./errors.js");
const state = require("./state.js");

// Node finds the names for `import` only in a literal of this form.
module.exports = {
  Receipt,
  ResponseError,
  TroupeError,
  VersionConflictError,
  call,
  publish,
  send,
  state,
};
