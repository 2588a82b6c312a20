"""Unit tests of keyed functions and workflows, with no node.

node = Node()
node.function("cart", cart.main, keyed=True, alarm=cart.alarm)
node.call("cart", {"item": "tea"}, key="ada")
node.advance("24h")
"""

from troupe.testing._node import Node, Run
from troupe.testing._records import Call, Event

__all__ = ["Call", "Event", "Node", "Run"]
