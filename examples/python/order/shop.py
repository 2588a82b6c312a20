"""Stands for the payment provider and the warehouse. The same key gets the same id."""

from flask import request


def main() -> dict[str, str]:
    asked = request.get_json()
    print(f"{asked['action']} {asked['subject']}")
    return {"id": f"{asked['action']}-{asked['key'][-8:]}"}
