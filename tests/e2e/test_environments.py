"""One pass through each runtime, and what the load call tells a custom one."""

import pytest

from harness import resources

SOURCES = {
    "python": """
from flask import request

def main():
    print("python was called")
    return f"{request.method} {request.get_data(as_text=True)}"
""",
    "nodejs": """
module.exports = async ({ request }) => {
  console.log("nodejs was called");
  return { status: 200, body: `${request.method} ${request.body}` };
};
""",
    "binary": """
echo "binary was called" >&2
printf '%s %s' "$REQUEST_METHOD" "$(cat)"
""",
}
# The file's name in a zip, and the entry point that selects it.
ZIP_LAYOUTS = {
    "python": ("greeter.py", "greeter.main"),
    "nodejs": ("greeter.js", "greeter"),
    "binary": ("greeter.sh", "greeter.sh"),
}


def assert_serves(function, runtime):
    installation = function.space.installation
    response = installation.request("PUT", function.path, b"text", {"Content-Type": "text/plain"})
    assert response.ok().text == "PUT text"

    with installation.api.stream(
        f"/admin/logs/{function.qualified_name}?tail=50&follow=true"
    ) as log:
        assert any(f"{runtime} was called" in line["text"] for line in log)


@pytest.mark.parametrize("version", [1, 3], ids=["protocol v1", "protocol v2"])
@pytest.mark.parametrize("runtime", SOURCES)
def test_a_single_file_runs(space, runtime, version):
    space.environments.create(resources.environment(runtime, version=version))

    assert_serves(space.deploy(code=SOURCES[runtime], env=runtime), runtime)


@pytest.mark.parametrize("runtime", SOURCES)
@pytest.mark.cluster
def test_a_zip_runs(space, runtime):
    file, entry = ZIP_LAYOUTS[runtime]
    code = resources.zipped({file: SOURCES[runtime], "README": "not the entry point"})

    assert_serves(space.deploy(code=code, env=runtime, entry=entry), runtime)


@pytest.mark.local
@pytest.mark.parametrize("runtime", SOURCES)
def test_a_runtime_works_without_a_sandbox(own_space, runtime):
    function = own_space("--sandbox", "off").deploy(code=SOURCES[runtime], env=runtime)

    assert_serves(function, runtime)


@pytest.mark.parametrize(
    "image", ["binary-env", "fission/binary-env:1.32.1", "registry.test:5000/binary-env-debian"]
)
def test_an_image_selects_a_runtime_under_any_registry_variant_or_tag(space, image):
    space.environments.create(resources.environment("shell", runtime={"image": image}))

    assert space.deploy(code="printf hello", env="shell").call().ok().text == "hello"


@pytest.mark.local
def test_the_first_call_comes_on_the_connection_of_the_load_call(space):
    code = """
import glob, os, stat

def sockets():
    found = [os.stat(path) for path in glob.glob("/proc/self/fd/*") if os.path.exists(path)]
    return sorted(one.st_ino for one in found if stat.S_ISSOCK(one.st_mode))

at_load = sockets()

def main():
    return {"at load": at_load, "at call": sockets()}
"""
    seen = space.deploy(code=code, env="python").call().ok().json()

    assert seen["at call"] == seen["at load"] != []


@pytest.mark.cluster
def test_a_version_1_runtime_gets_an_empty_load_call(space):
    space.environments.create(resources.environment("puppet", version=1))

    account = space.deploy(code=resources.puppet("at /userfunc/user")).describe()

    assert account["load"] == {"target": "/specialize"}
    assert account["version"] == "at /userfunc/user"


def test_a_later_runtime_is_told_what_to_load(space):
    account = space.deploy(entry="module.entry").describe()

    load = account["load"]
    metadata = load.pop("FunctionMetadata")
    assert load == {
        "target": "/v2/specialize",
        "filepath": account["environment"]["USERFUNCVOL"] + "/deployarchive",
        "functionName": "module.entry",
        "url": "",
        "envVersion": 3,
    }
    assert (metadata["name"], metadata["namespace"]) == ("hello", space.namespace)
    assert metadata["uid"] == space.functions.get("hello")["metadata"]["uid"]


def test_keeparchive_hands_over_the_zip_itself(space):
    space.environments.create(resources.environment("puppet", keeparchive=True))
    archive = resources.zipped({"code.json": resources.puppet()})

    response = space.deploy(code=archive).call(do="read", path="$USERFUNCVOL/deployarchive")

    assert response.ok().body == archive
