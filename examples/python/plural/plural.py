"""Answers ?word=actor with "actors". A build installs the dependency in requirements.txt."""

import inflection
from flask import request


def main() -> str:
    return f"{inflection.pluralize(request.args.get('word', 'actor'))}\n"
