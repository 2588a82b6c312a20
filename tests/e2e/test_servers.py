"""The handler format `server`, and volumes."""

from pathlib import Path

import pytest

from harness import own_server, resources
from harness.api import refusal
from harness.cluster import Cluster
from harness.executors import free_port
from harness.space import Space, received_headers
from harness.traffic import Traffic
from harness.waiting import settles

SOURCE = Path(own_server.__file__).read_text()
DATA = [{"name": "data", "path": "/data"}]


def deploy(space, run="python server.py", name="hello", **spec):
    code = resources.zipped({"server.py": SOURCE, "notes.txt": ""})
    return space.deploy(name, code, "python", handler="server", run=run, **spec)


def failure_of(space):
    return space.cli("fn", "test", "--name", "hello", status=1).stderr


@pytest.fixture
def disk(space, needs_sandbox):
    """The lab makes no disk on demand."""
    if isinstance(space.installation, Cluster):
        space.installation.lab.control("volume", space.namespace)


@pytest.mark.cluster
def test_a_server_runs_in_its_package_and_learns_the_public_host_and_mount_point(space):
    deploy(space, "COLOUR='$(blue)' python server.py && echo $$")
    forged = {"Host": "shop.example:81", "X-Forwarded-Prefix": "/x", "X-Forwarded-Host": "evil"}

    answer = space.get("/fn/hello/healthz?a=1", forged)

    account, headers = answer.ok().json(), received_headers(answer)
    assert (account["target"], account["files"]) == ("/healthz?a=1", ["notes.txt", "server.py"])
    assert account["environment"]["COLOUR"] == "$(blue)"
    assert headers["Host"] == "shop.example:81"
    assert headers.get_all("X-Forwarded-Prefix") == [space.path("/fn/hello")]


@pytest.mark.local("a pod's port is guarded by a NetworkPolicy")
def test_a_server_that_listens_everywhere_hears_only_this_machine(space):
    function = deploy(space)

    assert function.describe()["device"] == "lo"
    settles(lambda: function.describe(open=1)["device"], "lo")


@pytest.mark.local("no router reaches a pod's loopback")
def test_a_server_on_the_loopback_address_of_ipv6_is_called_there(space):
    assert deploy(space, "python server.py ::1 $PORT").call().status == 200


@pytest.mark.local("it needs a node's flags")
def test_behind_a_trusted_proxy_an_app_gets_the_host_and_client_that_it_names(own_space):
    space = own_space("--trusted-proxies", "127.0.0.1")
    deploy(space)
    sent = {
        "X-Forwarded-Host": "shop.example, inner",
        "X-Forwarded-For": "10.0.0.1, 192.0.2.7",
        "X-Fission-Client-Address": "10.0.0.2",
    }

    headers = received_headers(space.get("/fn/hello", sent))

    assert headers["Host"] == "shop.example"
    assert headers.get_all("X-Fission-Client-Address") == ["192.0.2.7"]


@pytest.mark.extended
def test_a_server_waits_for_code_that_is_slow_to_arrive(space, witness):
    gate = witness.gate()
    code = {"type": "url", "url": gate.url}
    function = space.deploy("hello", code, "python", handler="server", run="python3 server")
    waiting = function.begin()
    download = gate.visit()
    space.outlast_idle_timeout(1)

    download.release(SOURCE)

    assert waiting.read_response().status == 200


def test_a_single_file_is_found_by_its_name_and_gets_every_method(space, tmp_path):
    (tmp_path / "app.py").write_text(SOURCE)
    space.environments.create(resources.environment("python"))

    space.cli(
        *("fn", "create", "--name", "hello", "--env", "python", "--code", tmp_path / "app.py"),
        *("--run", "python3 app.py", "--prefix", space.path("/")),
    )

    assert space.get("/a").ok().json()["target"] == "/a"
    assert set(space.triggers.items()[0]["spec"]["methods"]) >= set(resources.METHODS)


@pytest.mark.cluster
def test_a_server_that_exits_is_explained_by_what_it_printed(space):
    deploy(space, "echo no database; exit 37")

    explanation = failure_of(space)

    assert "status 37" in explanation
    assert "no database" in explanation


@pytest.mark.extended
def test_a_server_on_a_port_of_its_own_is_told_the_flag_which_then_works(space):
    port = free_port()
    function = deploy(space, f"python server.py 0.0.0.0 {port}")
    assert f"pass --port {port}" in failure_of(space)

    space.cli("fn", "update", "--name", "hello", "--port", port)

    assert function.call().status == 200


@pytest.mark.sanitize
def test_an_update_under_load_fails_no_call(space):
    function = deploy(space)

    with Traffic(function) as traffic:
        function.update(run="EDITION=2 python server.py")

        assert {one.json()["environment"]["EDITION"] for one in traffic.sample()} == {"2"}


@pytest.mark.cluster
@pytest.mark.usefixtures("disk")
def test_a_volume_outlives_its_function_and_a_server_ends_in_order(space):
    space.environments.create(resources.environment("python", terminationGracePeriod=30))
    first = deploy(space, "FAREWELL=/data/diary python server.py", "first", volumes=DATA)
    assert first.describe(write="/data/diary", text="begun ")["written"] == "begun "

    space.functions.delete("first")
    second = deploy(space, name="second", volumes=[{"name": "data", "path": "/srv/kept/"}])

    settles(lambda: second.describe(write="/srv/kept/diary")["written"], "begun ended")


@pytest.mark.local("a cluster's volumes are not in a data folder")
@pytest.mark.usefixtures("disk")
def test_a_volume_belongs_to_its_namespace_and_a_dump_says_that_it_lacks_it(
    space, new_space, tmp_path
):
    space.environments.create(resources.environment("binary"))
    (tmp_path / "note.sh").write_text("echo -n + >>/data/notes; cat /data/notes")
    space.cli(
        *("fn", "create", "--name", "hello", "--env", "binary", "--code", tmp_path / "note.sh"),
        *("--volume", "data:/data"),
    )
    assert space.cli("fn", "test", "--name", "hello").stdout == "+"

    assert deploy(new_space(), volumes=DATA).describe(write="/data/notes")["written"] == ""
    assert (space.installation.data_dir / "volumes" / space.namespace / "data/notes").exists()
    dump = space.cli("dump", "--file", tmp_path / "dump.zip")
    assert f"not carried over: the content of the volume {space.namespace}/data" in dump.stderr


@pytest.mark.local("it needs a node's flags")
def test_without_namespaces_a_volume_is_refused_and_a_server_runs(new_node):
    space = Space(new_node("--sandbox", "off").start())
    assert deploy(space, name="plain").call().status == 200

    deploy(space, volumes=DATA)

    assert "a volume needs a sandbox" in failure_of(space)


@pytest.mark.local("Kubernetes stores what its schema allows")
@pytest.mark.parametrize(
    ("spec", "complaint"),
    [
        ({"handler": "cgi"}, "spec.handler: must be one of fission, wsgi"),
        ({"handler": "server"}, "spec.run: is required"),
        ({"run": "true"}, "spec.run: needs the handler server"),
        ({"fallback": "index.html"}, "spec.fallback: needs the handler static"),
        ({"volumes": [{"name": "../a", "path": "/data"}]}, "spec.volumes[0].name"),
        ({"volumes": [{"name": "a", "path": "data"}]}, "must be an absolute path"),
        ({"volumes": [{"name": "a", "path": "/data/../usr/lib"}]}, "would hide files"),
        ({"volumes": [{"name": "a", "path": "/"}]}, "would hide files"),
        ({"volumes": [*DATA, {"name": "b", "path": "/data/b"}]}, "overlaps the path"),
    ],
)
def test_settings_that_cannot_work_are_refused(space, spec, complaint):
    function = resources.function("hello", **spec)

    assert complaint in refusal(space.functions.create, function)["message"]
