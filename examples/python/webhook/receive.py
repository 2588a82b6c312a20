"""Checks a webhook's signature, stores the work for the function `ship`, and answers at once."""

import hashlib
import hmac
import os

from flask import request

from troupe import send

KEY = os.environ["WEBHOOK_KEY"].encode()


def main() -> tuple[str, int]:
    # The sender signed these bytes. JSON that was parsed and written again would differ.
    body = request.get_data()
    expected = hmac.new(KEY, body, hashlib.sha256).hexdigest()
    if not hmac.compare_digest(expected.encode(), request.headers.get("X-Signature", "").encode()):
        return "bad signature\n", 401
    # A sender that gets no answer repeats the webhook. The key makes one call of all repeats.
    send("ship", body, headers={"Content-Type": "application/json"}, idempotency_key=expected)
    return "accepted\n", 202
