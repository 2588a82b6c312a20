"""Stands for the function that would write to the owner of an abandoned cart."""

from flask import request


def main() -> str:
    reminder = request.get_json()
    print(f"reminding {reminder['cart']} of {', '.join(reminder['items'])}")
    return "sent\n"
