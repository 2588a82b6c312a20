// Stands for the function that would write to the owner of an abandoned cart.

/** @param {{request: import("express").Request}} context */
export default function ({ request: { body: reminder } }) {
  console.log(`reminding ${reminder.cart} of ${Object.keys(reminder.items).join(", ")}`);
  return { status: 200, body: "sent\n" };
}
