"""An ordinary Flask app. `troupe deploy` in this folder serves it."""

from flask import Flask
from markupsafe import escape

app = Flask(__name__)


@app.get("/hello/<name>")
def hello(name: str) -> str:
    return f"Hello, {escape(name)}!\n"
