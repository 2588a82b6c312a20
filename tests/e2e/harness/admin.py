"""The views and actions below /admin. Every answer is held against docs/openapi.yaml."""

from harness import openapi, resources
from harness.api import Api, Object, RefusedError
from harness.client import with_query
from harness.installation import Installation
from harness.space import Function
from harness.waiting import eventually, settles
from harness.witness import Gate


def view(api: Api, path: str, /, **query: object) -> Object:
    return _ask(api, "GET", f"/admin/{path}", query)


def act(api: Api, path: str, /, **query: object) -> Object:
    return _ask(api, "POST", f"/admin/{path}", query)


def listed(api: Api, path: str, /, **query: object) -> list[Object]:
    return list(view(api, path, **query)[path])


def names(api: Api, path: str, /, **query: object) -> list[str]:
    return [entry["name"] for entry in listed(api, path, **query)]


def new_session(api: Api, **query: object) -> Object:
    return _ask(api, "POST", "/v1/console-session", query)


def details(function: Function) -> Object:
    return view(function.space.api, f"functions/{function.qualified_name}")


def details_after(function: Function, calls: int) -> Object:
    """A call is counted when it ends, which may be just after its caller has the answer."""
    settles(lambda: details(function)["calls"], calls)
    return details(function)


def slow_starting_runtime(gate: Gate) -> Object:
    """The puppet, which waits at the gate before it listens."""
    runtime = resources.puppet_runtime()
    wait = f"import urllib.request as r; r.build_opener(r.ProxyHandler({{}})).open({gate.url!r})\n"
    runtime["container"]["args"][0] = wait + runtime["container"]["args"][0]
    return runtime


def await_logged(function: Function, words: str) -> None:
    def log() -> str:
        return function.space.api.request("GET", f"/admin/logs/{function.qualified_name}").ok().text

    eventually(lambda: words in log(), f"{words!r} in the function's log")


def restart(installation: Installation, kind: str, name: str, node: str = "") -> None:
    """Returns once the actor's successor is there."""
    before = installation.actor(kind, name, node)["restarts"]
    act(installation.api_of(node), "actors/restart", kind=kind, name=name, node=node)
    settles(lambda: installation.actor(kind, name, node).get("restarts"), before + 1)


def _ask(api: Api, method: str, path: str, query: Object) -> Object:
    response = api.request(method, with_query(path, query))
    openapi.check(method, path, response)
    if response.status >= 400:
        raise RefusedError(response)
    return dict(response.json())
