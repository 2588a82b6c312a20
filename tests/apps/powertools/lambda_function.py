import base64
from urllib.parse import unquote

from aws_lambda_powertools.event_handler import APIGatewayHttpResolver, Response
from aws_lambda_powertools.shared.cookies import Cookie

app = APIGatewayHttpResolver()


@app.route("/", method=["GET", "HEAD"])
def home():
    return Response(200, "text/plain", "first edition")


@app.get("/items/<name>")
def item(name):
    event = app.current_event
    link = f"//{event.request_context.domain_name}{event.raw_path}"
    return {"name": unquote(name), "tags": event.query_string_parameters.get("tag"), "link": link}


@app.get("/old")
def old():
    return Response(302, "text/plain", headers={"Location": "items/new"})


@app.post("/login")
def login():
    cookies = [Cookie("user", "ada", http_only=True), Cookie("theme", "dark")]
    return Response(200, "text/plain", cookies=cookies)


@app.get("/me")
def me():
    return app.current_event.cookies


@app.post("/echo")
def echo():
    event = app.current_event
    body = base64.b64decode(event.body) if event.is_base64_encoded else event.body
    return Response(200, "application/octet-stream", body)


@app.get("/fail")
def fail():
    raise RuntimeError("out of stock")


@app.exception_handler(RuntimeError)
def apologize(error):
    return Response(500, "text/plain", str(error))


@app.route("/healthz", method=["GET", "HEAD"])
def health():
    return {"shop": "open"}


def lambda_handler(event, context):
    return app.resolve(event, context)
