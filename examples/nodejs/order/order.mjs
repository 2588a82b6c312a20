// Charges an order, waits a day for approval, and ships it. Otherwise it pays the money back.

import { Cancelled, StepError, call, workflow } from "troupe";

/** @param {{item: string, amount: number}} order */
export default async function (order) {
  // A worker may die after a call and before its step is stored. The key shows the repeat.
  const payment = await workflow.step("charge", () =>
    askShop("charge", order.amount, workflow.stepKey),
  );
  try {
    const isApproved = await workflow.waitFor("approved", { timeout: "1d" });
    const parcel = isApproved && (await ship(order.item));
    if (parcel) return { state: "shipped", parcel };
    await refund(payment);
    return { state: "refunded" };
  } catch (error) {
    if (error instanceof Cancelled) await refund(payment);
    throw error;
  }
}

/** @param {string} item */
async function ship(item) {
  try {
    return await workflow.step("ship", () => askShop("ship", item, workflow.stepKey));
  } catch (error) {
    if (!(error instanceof StepError)) throw error;
    console.log(`order ${workflow.id} cannot be shipped: ${error.error}`);
    return undefined;
  }
}

/** @param {string} payment */
function refund(payment) {
  // A cancel may cut one refund short and begin another, so both have the payment as their key.
  return workflow.step("refund", () => askShop("refund", payment, payment), { retries: 10 });
}

/** @type {(action: string, subject: unknown, key: string) => Promise<string>} */
async function askShop(action, subject, key) {
  const answer = await call("shop", { action, subject, key });
  return answer.json().id;
}
