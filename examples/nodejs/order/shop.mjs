// Stands for the payment provider and the warehouse. A repeat with the same key gets the same id.

/** @param {{request: import("express").Request}} context */
export default function ({ request: { body: asked } }) {
  console.log(`${asked.action} ${asked.subject}`);
  return { status: 200, body: { id: `${asked.action}-${asked.key.slice(0, 8)}` } };
}
