"""Does a webhook's slow work. An exception or a 5xx is tried again, and a 400 is final."""

from flask import request


def main() -> tuple[str, int]:
    order = request.get_json().get("order")
    if order is None:
        return "there is no order in this event\n", 400
    print(f"shipping order {order}, attempt {request.headers.get('X-Fission-Invocation-Attempt')}")
    return f"order {order} is shipped\n", 200
