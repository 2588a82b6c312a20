"""Wires the FastAPI runtime together and serves."""

from typing import NoReturn

from troupe_python.search_path import APP_PACKAGES_FOLDER, append_to_path
from troupe_python.worker import Worker, prepare_python_process
from troupe_runtime.process import open_listener

# `flask-request` needs Flask, which only the Python runtime has.
FORMATS = ("wsgi", "asgi", "lambda", "workflow")


def main() -> NoReturn:
    prepare_python_process()
    listener = open_listener()
    append_to_path([APP_PACKAGES_FOLDER])  # Here Fission's form needs the ASGI server too.
    from troupe_fastapi.form import FastApiForm

    Worker(FastApiForm(), FORMATS).serve_forever(listener)
