"""Tests the cart with no node. Install `pytest`, `flask` and `troupe`, and run `pytest` here."""

import cart
import pytest

from troupe import ResponseError
from troupe.testing import Node


@pytest.fixture
def node() -> Node:
    node = Node()
    node.function("cart", cart.main, keyed=True, alarm=cart.alarm)
    node.mock("remind")
    return node


def test_each_key_has_its_own_cart(node: Node) -> None:
    node.call("cart", {"item": "tea"}, key="ada")
    node.call("cart", {"item": "jam"}, key="bob")
    answer = node.call("cart", {"item": "tea"}, key="ada")

    assert answer.json() == {"items": {"tea": 2}}
    assert node.state("cart", "bob") == {"items": {"jam": 1}}


def test_a_request_without_an_item_is_refused(node: Node) -> None:
    with pytest.raises(ResponseError, match="answered 400"):
        node.call("cart", {}, key="ada")
    assert node.state("cart", "ada") == {}


def test_the_reminder_comes_an_hour_after_the_last_item(node: Node) -> None:
    node.call("cart", {"item": "tea"}, key="ada")
    node.advance("59m")
    node.call("cart", {"item": "jam"}, key="ada")
    node.advance("59m")
    assert node.calls("remind") == []

    node.advance("1m")
    [reminder] = node.calls("remind")
    assert reminder.json() == {"cart": "ada", "items": {"tea": 1, "jam": 1}}


def test_an_abandoned_cart_expires(node: Node) -> None:
    node.call("cart", {"item": "tea"}, key="ada")
    node.advance("30d")
    assert node.state("cart", "ada") == {"items": {"tea": 1}}

    node.advance("1h")
    assert node.state("cart", "ada") == {}


def test_an_emptied_cart_sends_no_reminder(node: Node) -> None:
    node.call("cart", {"item": "tea"}, key="ada")
    node.call("cart", key="ada", method="DELETE")
    node.advance("2h")
    assert node.calls("remind") == []
