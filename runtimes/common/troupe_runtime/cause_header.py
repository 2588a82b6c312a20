"""Tells the node why a call failed, in a header of an answer whose status is 500 or more."""

from urllib.parse import quote

CAUSE_HEADER = "X-Troupe-Cause"
MAX_CAUSE_CHARACTERS = 300


def headers_for_cause(cause: str) -> list[tuple[str, str]]:
    text = quote(cause[:MAX_CAUSE_CHARACTERS], " :/'", errors="replace")
    # Any proxy drops a header that Connection names, so no other router passes it on either.
    return [(CAUSE_HEADER, text.strip()), ("Connection", CAUSE_HEADER)]
