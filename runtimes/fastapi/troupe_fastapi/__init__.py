"""Fission's `python-fastapi-env`: the Python runtime, with FastAPI in the place of Flask."""
