// Warms the runtime up for CommonJS functions.

/** @param {{request: import("express").Request}} context */
module.exports = async ({ request }) => ({ status: 200, body: `${request.get("Host")}` });
