// Charges an order, waits a day for approval, and ships it. Otherwise it pays the money back.

import { Cancelled, StepError, call, workflow } from "troupe";

/** @param {{item: string, amount: number}} order */
export default async function (order) {
  const payment = await workflow.step("charge", () => askShop("charge", order.amount));
  try {
    if (await workflow.waitFor("approved", { timeout: "1d" })) {
      const parcel = await workflow.step("ship", () => askShop("ship", order.item));
      return { state: "shipped", parcel };
    }
  } catch (error) {
    if (error instanceof Cancelled) await refund(payment);
    if (!(error instanceof StepError)) throw error;
    console.log(`order ${workflow.id} cannot be shipped: ${error.error}`);
  }
  await refund(payment);
  return { state: "refunded" };
}

/** @param {string} payment */
function refund(payment) {
  return workflow.step("refund", () => askShop("refund", payment), { retries: 10 });
}

/** @type {(action: string, subject: unknown) => Promise<string>} */
async function askShop(action, subject) {
  // A worker may die after the call and before the step is stored. The key shows the repeat.
  const answer = await call("shop", { action, subject, key: workflow.stepKey });
  return answer.json().id;
}
