"""A shopping cart for each key. One that is left for an hour sends its owner a reminder."""

from typing import Any

from flask import request

from troupe import actor, send


def main() -> tuple[dict[str, Any], int]:
    if request.method == "POST":
        wanted = request.get_json(force=True)
        item = wanted.get("item") if isinstance(wanted, dict) else None
        if not isinstance(item, str):
            return {"error": 'send JSON such as {"item": "tea"}'}, 400
        # A key has one call at a time, so no other can come between this read and this write.
        items = actor.state.setdefault("items", {})
        items[item] = items.get(item, 0) + 1
        actor.set_alarm("1h")
    elif request.method == "DELETE":
        actor.state.clear()
        actor.cancel_alarm()
    return {"items": actor.state.get("items", {})}, 200


def alarm() -> None:
    send("remind", {"cart": actor.key, "items": actor.state["items"]})
    actor.expire_in("30d")
