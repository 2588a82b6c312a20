"""Charges an order, waits a day for approval, and ships it. Otherwise it pays the money back."""

from typing import Any

from troupe import Cancelled, StepError, call, workflow


def main(order: dict[str, Any]) -> dict[str, Any]:
    # A worker may die after a call and before its step is stored. The key shows the repeat.
    payment = workflow.step("charge", lambda: shop("charge", order["amount"], workflow.step_key))
    try:
        if workflow.wait_for("approved", timeout="1d") and (parcel := ship(order["item"])):
            return {"state": "shipped", "parcel": parcel}
        refund(payment)
        return {"state": "refunded"}
    except Cancelled:
        refund(payment)
        raise


def ship(item: str) -> Any:
    try:
        return workflow.step("ship", lambda: shop("ship", item, workflow.step_key))
    except StepError as error:
        print(f"order {workflow.id} cannot be shipped: {error.error}")
        return None


def refund(payment: str) -> None:
    # A cancel may cut one refund short and begin another, so both have the payment as their key.
    workflow.step("refund", lambda: shop("refund", payment, payment), retries=10)


def shop(action: str, subject: object, key: str) -> Any:
    return call("shop", {"action": action, "subject": subject, "key": key}).json()["id"]
