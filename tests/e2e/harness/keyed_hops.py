"""A function whose call leads along a list of others, each of which waits for the next."""

from harness.api import Object
from harness.space import Function, Space

CODE = """
const { actor, call } = require("troupe");

module.exports = async ({ request: { query } }) => {
  if (query.key) actor.state.set("turns", (await actor.state.get("turns", 0)) + 1);
  if (query.visit) await fetch(query.visit);
  if (!query.hops) return { status: 200, body: { status: 200 } };
  const [next, ...rest] = query.hops.split(",");
  const [name, key = ""] = next.split("/");
  const body = await call(name, null, { query: { key, hops: rest.join(",") } }).then(
    (answer) => answer.json(),
    ({ response }) => ({ status: response.status, ...response.json() }),
  );
  return { status: 200, body };
};
"""


def deploy_hop(space: Space, name: str, **spec: object) -> Function:
    return space.deploy(name, CODE, "nodejs", "", requestsPerPod=30, **spec)


def walk(function: Function, key: str, *hops: str) -> Object:
    """Each hop is `FUNCTION` or `FUNCTION/KEY`. Returns the last one's status, and its refusal."""
    return dict(function.call(key=key, hops=",".join(hops)).ok().json())
