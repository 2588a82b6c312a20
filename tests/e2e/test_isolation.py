"""What function code can and cannot reach on the node's machine."""

import pytest

from harness import host, resources
from harness.space import Space

pytestmark = pytest.mark.local
sandboxed = pytest.mark.usefixtures("needs_sandbox")


def readable(function, paths):
    return [path for path in paths if function.call(do="read", path=path).status != 404]


@sandboxed
def test_a_function_cannot_read_the_token_or_the_store(installation, hello):
    files = [installation.data_dir / name for name in ("admin-token", "store.db", "node.json")]
    assert all(file.exists() for file in files)

    roots = ["", "/proc/1/root", f"/proc/{installation.pid}/root"]
    assert readable(hello, [f"{root}{file}" for root in roots for file in files]) == []
    assert readable(hello, ["/userfunc/deployarchive"]) == ["/userfunc/deployarchive"]


@sandboxed
def test_a_function_cannot_read_another_functions_secrets(installation, space):
    password = f"password of {space.namespace}"
    space.secrets.create(resources.secret("login", password=password))
    owner = space.deploy("owner", secrets=space.references("login"))
    neighbour = space.deploy("neighbour")
    path = f"/secrets/{space.namespace}/login/password"
    assert owner.call(do="read", path=path).text == password

    [process] = host.worker_processes(owner)
    copies = host.files_holding(installation.data_dir / "run", password)

    assert copies
    assert readable(neighbour, [path, f"/proc/{process.pid}/root{path}", *copies]) == []


@sandboxed
def test_a_function_can_write_only_to_a_tmp_of_its_own(space, hello):
    scratch = f"/tmp/{space.namespace}"

    hello.call(b"mine", do="write", path=scratch).ok()

    assert hello.call(do="read", path=scratch).text == "mine"
    assert readable(space.deploy("neighbour"), [scratch]) == []
    for path in ("/userfunc/deployarchive", "/userfunc/new", "/secrets/new", "/configs/new"):
        assert hello.call(b"x", do="write", path=path).status == 403, path


@sandboxed
def test_a_mounted_folder_is_readable_and_its_neighbours_are_not(own_space, tmp_path):
    for folder in ("mounted", "private"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "file").write_text(folder)
    function = own_space("--sandbox-mount", tmp_path / "mounted").deploy()

    assert function.call(do="read", path=tmp_path / "mounted/file").text == "mounted"
    assert function.call(b"x", do="write", path=tmp_path / "mounted/file").status == 403
    assert readable(function, [tmp_path / "private/file"]) == []


@sandboxed
def test_a_data_folder_inside_a_mounted_folder_stays_hidden(new_node, tmp_path_factory):
    mounted = tmp_path_factory.mktemp("mounted")
    mounted.chmod(0o755)  # Under root, a worker is another user.
    (mounted / "file").touch()
    node = new_node("--sandbox-mount", mounted, data_dir=mounted / "node").start()
    files = [mounted / "file", node.data_dir / "admin-token", node.data_dir / "store.db"]
    assert all(file.exists() for file in files)

    assert readable(Space(node).deploy(), files) == [mounted / "file"]


def test_without_a_sandbox_each_worker_has_its_own_copy_of_the_code(own_space):
    space = own_space("--sandbox", "off")
    writer, neighbour = space.deploy("writer"), space.deploy("neighbour")
    own, other = (function.describe()["load"]["filepath"] for function in (writer, neighbour))

    writer.call(b"rewritten", do="write", path=own).ok()

    assert writer.call(do="read", path=own).text == "rewritten"
    assert neighbour.call(do="read", path=other).body == resources.puppet()


@pytest.mark.parametrize("sandbox", ["auto", "off"])
def test_a_worker_gets_its_environments_variables_and_none_of_the_nodes(own_space, sandbox):
    space = own_space("--sandbox", sandbox, OPERATORS_OWN="private")
    runtime = resources.puppet_runtime(GREETING="hello there")
    space.environments.create(resources.environment("puppet", runtime=runtime))

    variables = space.deploy().describe()["environment"]

    assert variables["GREETING"] == "hello there"
    assert "OPERATORS_OWN" not in variables
    assert space.installation.token not in str(variables)


def test_a_node_without_a_sandbox_says_so_once(own_space):
    space = own_space("--sandbox", "off")
    for name in ("first", "second"):
        space.deploy(name).call().ok()

    log = space.installation.log().lower()

    assert space.installation.state("launcher")["sandbox"] is False
    assert len([line for line in log.splitlines() if "sandbox" in line and "warn" in line]) == 1
