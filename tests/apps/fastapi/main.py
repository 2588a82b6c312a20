import asyncio
import itertools
from contextlib import asynccontextmanager
from typing import Annotated

from fastapi import BackgroundTasks, FastAPI, Query, Request, Response, WebSocket
from fastapi.responses import PlainTextResponse, RedirectResponse, StreamingResponse


@asynccontextmanager
async def lifespan(_):
    yield {"orders": ["from the start-up"]}


app = FastAPI(lifespan=lifespan)


@app.get("/", response_class=PlainTextResponse)
@app.head("/", response_class=PlainTextResponse)
async def home():
    return "first edition"


@app.get("/items/{name}")
async def item(request: Request, name: str, tag: Annotated[list[str], Query()] = ()):
    return {"name": name, "tags": tag, "link": str(request.url_for("item", name=name))}


@app.get("/old")
async def old(request: Request):
    return RedirectResponse(request.url_for("item", name="new"), 302)


@app.post("/login")
def login(request: Request, response: Response):
    response.set_cookie("user", "ada", path=request.scope["root_path"] or "/", httponly=True)
    response.set_cookie("theme", "dark")


@app.get("/me")
def me(request: Request):
    return request.cookies


@app.post("/echo")
async def echo(request: Request):
    return Response(await request.body(), media_type="application/octet-stream")


@app.get("/fail")
def fail():
    raise RuntimeError("out of stock")


@app.get("/healthz")
@app.head("/healthz")
def health():
    return {"shop": "open"}


@app.get("/events")
def events():
    async def ticks():
        for tick in itertools.count():
            yield f"data: {tick}\n\n"
            await asyncio.sleep(0.1)

    return StreamingResponse(ticks(), media_type="text/event-stream")


@app.post("/orders", status_code=202)
def order(request: Request, tasks: BackgroundTasks):
    tasks.add_task(request.state.orders.append, "from the background")


@app.get("/orders")
def orders(request: Request):
    return request.state.orders


@app.websocket("/chat")
async def chat(socket: WebSocket):
    await socket.accept()
    await socket.send_text(f"you said {await socket.receive_text()}")
    await socket.send_bytes(await socket.receive_bytes())
    await socket.close(4000, "closing time")
