"""Text beyond ASCII, through a node to each of our runtimes."""

from urllib.parse import quote

import pytest

from harness import resources
from harness.binary import REPOSITORY

GREETS = {
    "python": (REPOSITORY / "examples/python/hello.py").read_text(),
    "nodejs": (REPOSITORY / "examples/nodejs/hello.mjs").read_text(),
    "binary": 'echo "Hello, $HTTP_X_FISSION_PARAMS_NAME!"',
}
ECHOES = {
    "python": "from flask import request\n"
    "def main(): return '', {'X-Name': request.headers['X-Fission-Params-Name']}",
    "nodejs": "module.exports = ({ request }) =>"
    " ({ status: 200, headers: { 'X-Name': request.get('X-Fission-Params-Name') } });",
}
READS_SETTINGS = {
    "python": """
import os, pathlib
def main():
    secret = pathlib.Path(os.environ["TROUPE_SECRETS_DIR"], "{0}")
    return os.environ["WORD"] + secret.read_text()
""",
    "nodejs": """
const secret = require("fs").readFileSync(process.env.TROUPE_SECRETS_DIR + "/{0}", "utf8");
module.exports = () => ({{ status: 200, body: process.env.WORD + secret }});
""",
    "binary": 'printf %s "$WORD"; cat "$TROUPE_SECRETS_DIR/{0}"',
}


@pytest.mark.parametrize("env", GREETS)
def test_a_route_variable_arrives_as_text(space, env):
    space.deploy(code=GREETS[env], env=env)
    space.route("greeting", relativeurl=space.path("/hello/{name}"))

    for name in ("José", "voilà", "日本 😀"):
        assert space.get(f"/hello/{quote(name)}").ok().text == f"Hello, {name}!\n"


@pytest.mark.parametrize("env", ECHOES)
def test_an_echoed_route_variable_is_the_same_bytes(space, env):
    space.deploy(code=ECHOES[env], env=env)
    space.route("echo", relativeurl=space.path("/echo/{name}"))

    for name in ("José 日本".encode(), b"Jos\xe9"):
        assert space.get(f"/echo/{quote(name)}").ok().headers["X-Name"].encode("latin-1") == name


@pytest.mark.parametrize("env", READS_SETTINGS)
def test_variables_and_secrets_arrive_as_text(space, env):
    space.secrets.create(resources.secret("login", user="日本"))
    code = READS_SETTINGS[env].format(f"{space.namespace}/login/user")
    function = space.deploy(code=code, env=env, secrets=space.references("login"))
    function.update(env=[{"name": "WORD", "value": "José"}])

    assert function.call().ok().text == "José日本"
