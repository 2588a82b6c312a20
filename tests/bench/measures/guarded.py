"""A route that checks a credential and a rate limit, against a plain route to the same worker.

Both get the same requests, so the plain route passes the credential on as any other header.
"""

from collections.abc import Iterator, Mapping
from functools import partial
from statistics import median

from bench import nginx, proxying
from bench.deployment import NAMESPACE, add_backend, add_environment, add_function, settle
from bench.languages import NODEJS
from bench.processes import on_cores
from bench.proxying import CONNECTIONS, costs, errors, rates
from bench.report import Row, Target
from bench.trial import Trial, interleave, ratios
from harness.api import Object
from harness.credentials import API_KEY, bearer, new_key
from harness.file_server import FileServer
from harness.identity_provider import IdentityProvider, Signer
from harness.node import Node
from harness.space import Space

KEPT = 0.95
# Counts every call, and refuses none.
LIMIT = {"requests": 10_000_000, "by": "key"}
STATIC = "static"
FUNCTIONS = {
    "is empty": NODEJS.hello,
    "computes": """
module.exports = async () => {
  let sum = 0;
  for (let n = 0; n < 100_000; n++) sum += (n * n) % 7;
  return { status: 200, body: String(sum) };
};
""",
    "waits 10 ms": 'module.exports = (_, done) => { setTimeout(() => done(200, "hello"), 10); };',
}


def compare(
    trial: Trial, node: Node, title: str, function: str, access: Object, headers: Mapping[str, str]
) -> Row:
    name = f"{function}-{access['type'].lower()}"
    guarded, plain = f"/{name}", f"/{function}"
    Space(node, NAMESPACE).route(
        name, function, relativeurl=guarded, access=access, rateLimit=LIMIT
    )
    if (status := node.get(guarded).status) != 401:
        raise RuntimeError(f"{guarded} answered {status} to a call without a credential")
    node.get(guarded, headers).ok()
    contenders = {
        path: partial(proxying.sample, node.pid, node.url + path, trial.seconds, headers=headers)
        for path in (guarded, plain)
    }
    contenders[plain]()  # For the compilers of Node.js to warm up.
    samples = interleave(trial.rounds, contenders)
    ours, theirs = samples[guarded], samples[plain]
    return Row(
        title,
        ratios(rates(ours), rates(theirs)),
        Target("≥", KEPT),
        errors=errors(ours + theirs),
        detail=f"{median(rates(ours)):,.0f} against {median(rates(theirs)):,.0f}; the node's CPU "
        f"per request {median(costs(ours)):.1f} µs against {median(costs(theirs)):.1f} µs",
    )


def measure(trial: Trial) -> Iterator[Row]:
    with FileServer("127.0.0.1") as server, proxying.new_node(trial.scratch / "data") as node:
        provider, signer = IdentityProvider(server), Signer("RS256")
        provider.publish(signer)
        token = bearer(signer.sign(provider.claims()))
        key = {"X-API-Key": new_key(Space(node, NAMESPACE))}

        node.get(add_backend(node, STATIC, nginx.backend_command())).ok()
        environment = add_environment(node, NODEJS)
        names = {kind: f"function-{number}" for number, kind in enumerate(FUNCTIONS)}
        limits = {"concurrency": 1, "requestsPerPod": CONNECTIONS, "idletimeout": 3600}
        for kind, name in names.items():
            node.get(add_function(node, name, environment, FUNCTIONS[kind], **limits)).ok()
        settle(node, environment)

        with on_cores(proxying.assign_cores(node)):
            title = "Warm requests/s with {} and a rate limit, as a share of a plain route's"
            yield compare(trial, node, title.format("a JWT"), STATIC, provider.access, token)
            yield compare(trial, node, title.format("an API key"), STATIC, API_KEY, key)
            for kind, name in names.items():
                title = f"The same, for a Node.js function that {kind}"
                yield compare(trial, node, title, name, API_KEY, key)
