import itertools
import time

from flask import Flask, Response, redirect, request, url_for
from flask_sock import Sock

app = Flask(__name__)
sock = Sock(app)


@app.get("/")
def home():
    return "first edition"


@app.get("/items/<name>")
def item(name):
    link = url_for("item", name=name, _external=True)
    return {"name": name, "tags": request.args.getlist("tag"), "link": link}


@app.get("/old")
def old():
    return redirect(url_for("item", name="new"))


@app.post("/login")
def login():
    response = Response()
    response.set_cookie("user", "ada", path=request.script_root or "/", httponly=True)
    response.set_cookie("theme", "dark")
    return response


@app.get("/me")
def me():
    return request.cookies.to_dict()


@app.post("/echo")
def echo():
    return Response(request.get_data(), mimetype="application/octet-stream")


@app.get("/fail")
def fail():
    raise RuntimeError("out of stock")


@app.get("/healthz")
def health():
    return {"shop": "open"}


@app.get("/events")
def events():
    def ticks():
        for tick in itertools.count():
            yield f"data: {tick}\n\n"
            time.sleep(0.1)

    return Response(ticks(), mimetype="text/event-stream")


@sock.route("/chat")
def chat(socket):
    socket.send(f"you said {socket.receive()}")
    socket.send(socket.receive())
    socket.close(4000, "closing time")
