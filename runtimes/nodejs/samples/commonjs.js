// Warms up the import of CommonJS that only its syntax tells from an ES module.

module.exports = require("./commonjs.cjs");
