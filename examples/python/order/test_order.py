"""Tests the order with no node. Install `pytest` and `troupe`, and run `pytest` in this folder."""

from typing import Any

import order
import pytest

from troupe.testing import Node


def shop(request: dict[str, Any]) -> dict[str, str]:
    if request["subject"] == "unicorn":
        raise LookupError("out of stock")
    return {"id": f"{request['action']}-1"}


def actions(node: Node) -> list[str]:
    return [call.json()["action"] for call in node.calls("shop")]


@pytest.fixture
def node() -> Node:
    node = Node()
    node.workflow("order", order.main)
    node.mock("shop", shop)
    return node


def test_an_approved_order_is_shipped(node: Node) -> None:
    run = node.start("order", {"item": "tea", "amount": 12})
    assert (run.state, actions(node)) == ("waiting", ["charge"])

    run.signal("approved", True)
    assert run.output == {"state": "shipped", "parcel": "ship-1"}
    assert actions(node) == ["charge", "ship"]


def test_an_order_that_nobody_approves_is_refunded_after_a_day(node: Node) -> None:
    run = node.start("order", {"item": "tea", "amount": 12})
    node.advance("23h")
    assert run.state == "waiting"

    node.advance("1h")
    assert run.output == {"state": "refunded"}
    assert node.calls("shop")[-1].json()["subject"] == "charge-1"


def test_an_order_that_cannot_be_shipped_is_refunded(node: Node) -> None:
    run = node.start("order", {"item": "unicorn", "amount": 12})
    run.signal("approved", True)
    node.advance("1m")

    assert run.output == {"state": "refunded"}
    assert actions(node) == ["charge", "ship", "ship", "ship", "ship", "refund"]


def test_a_cancelled_order_is_refunded(node: Node) -> None:
    run = node.start("order", {"item": "tea", "amount": 12})
    run.cancel()
    assert (run.state, actions(node)) == ("cancelled", ["charge", "refund"])
