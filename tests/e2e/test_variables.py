"""A function's own variables: `spec.env`, `spec.envFrom` and their flags."""

import base64
import json
from pathlib import Path

import pytest

from harness import executors, host, resources
from harness.space import Function
from harness.waiting import settles

NOT_LOADED = (500, "executor", "specialization_failed")
PASSWORD = "open-sesame-4711"
# Each answers with the variables that it saw while it loaded.
REPORTERS = {
    "python": """
import os
AT_LOAD = dict(os.environ)

def main():
    return AT_LOAD
""",
    "nodejs": """
const atLoad = { ...process.env };
module.exports = async () => ({ status: 200, body: atLoad });
""",
    "binary": "exec python3 -I -S -c 'import json, os; print(json.dumps(dict(os.environ)))'",
}
AWKWARD = {"GREETING": "grüß \"dich\" 'a=b' \\ $HOME\nsecond line", "EMPTY": ""}

same_in_a_pod = pytest.mark.local("a pod gets the variables that a process gets")


def plain(**values):
    return [{"name": name, "value": value} for name, value in values.items()]


def from_secret(variable, key, name="login", **options):
    return {"name": variable, "valueFrom": {"secretKeyRef": {"name": name, "key": key, **options}}}


def from_config_map(variable, key, name="settings", **options):
    source = {"configMapKeyRef": {"name": name, "key": key, **options}}
    return {"name": variable, "valueFrom": source}


def deploy(space, runtime="binary", name="hello", variables=(), **spec):
    if variables:
        spec["variables"] = variables
    return space.deploy(name, REPORTERS.get(runtime), runtime, **spec)


def seen(function, *names):
    variables = function.describe()
    variables = variables.get("environment", variables)
    return {name: variables[name] for name in names if name in variables}


def start_pool(space, runtime, **spec):
    """Returns the names of generic workers, this pool's among them."""
    installation = space.installation
    space.environments.create(resources.environment(runtime, poolsize=1, **spec))
    size = 3 if spec.get("version") == 1 else 1
    settles(lambda: installation.state("pool", f"{space.namespace}/{runtime}").get("ready"), size)
    return {worker["name"] for worker in installation.state("launcher")["workers"]}


@pytest.fixture
def sources(space):
    space.secrets.create(resources.secret("login", user="ali", password=PASSWORD))
    space.config_maps.create(resources.config_map("settings", colour="blue", size="large"))


@pytest.mark.parametrize(
    ("runtime", "version"),
    [
        ("python", 3),
        ("nodejs", 3),
        ("binary", 1),
        pytest.param("python", 1, marks=same_in_a_pod),
        pytest.param("nodejs", 1, marks=same_in_a_pod),
        pytest.param("binary", 3, marks=same_in_a_pod),
    ],
)
def test_a_pooled_worker_has_its_functions_variables_and_no_others(space, runtime, version):
    pooled = start_pool(space, runtime, version=version)
    function = deploy(space, runtime, variables=plain(**AWKWARD))

    assert seen(function, *AWKWARD) == AWKWARD

    [worker] = function.workers()
    assert worker in pooled
    assert seen(deploy(space, runtime, "neighbour"), *AWKWARD) == {}
    assert space.functions.condition("hello", "Supported") == {}


@same_in_a_pod
def test_a_functions_variable_beats_its_environments(space):
    runtime = {"image": "binary-env", "container": {"env": plain(KEPT="theirs", BOTH="theirs")}}
    space.environments.create(resources.environment("binary", runtime=runtime))

    function = deploy(space, variables=plain(BOTH="ours"))

    assert seen(function, "KEPT", "BOTH") == {"KEPT": "theirs", "BOTH": "ours"}


@pytest.mark.usefixtures("sources")
@pytest.mark.cluster
def test_values_come_from_secrets_and_config_maps_by_kubernetes_rules(space):
    whole = [
        {"configMapRef": {"name": "settings"}},
        {"secretRef": {"name": "login"}, "prefix": "DB_"},
        {"secretRef": {"name": "ghost", "optional": True}},
    ]
    single = [
        from_secret("PASSWORD", "password"),
        from_config_map("COLOUR", "colour"),
        from_secret("NO_KEY", "ghost", optional=True),
        from_config_map("NO_MAP", "colour", "ghost", optional=True),
        *plain(size="overridden", URL="db://$(DB_user):$(PASSWORD)@host"),
        *plain(UNEXPANDED="$$(COLOUR) $(LATER) $(UNKNOWN) $COLOUR", LATER="late"),
    ]
    expected = {
        "colour": "blue",
        "size": "overridden",
        "DB_user": "ali",
        "PASSWORD": PASSWORD,
        "COLOUR": "blue",
        "URL": f"db://ali:{PASSWORD}@host",
        "UNEXPANDED": "$(COLOUR) $(LATER) $(UNKNOWN) $COLOUR",
    }

    function = deploy(space, variables=single, envFrom=whole)

    assert seen(function, *expected, "NO_KEY", "NO_MAP", "password") == expected


@same_in_a_pod
@pytest.mark.usefixtures("sources")
def test_a_key_that_is_a_variable_does_not_make_the_secret_a_folder(space):
    function = deploy(space, "puppet", variables=[from_secret("USER_NAME", "user")])

    file = f"$TROUPE_SECRETS_DIR/{space.namespace}/login/password"
    assert seen(function, "USER_NAME") == {"USER_NAME": "ali"}
    assert function.call(do="read", path=file).status == 404


@same_in_a_pod
@pytest.mark.usefixtures("sources")
def test_the_next_call_sees_a_changed_value_wherever_it_comes_from(space):
    variables = [from_secret("A", "user"), from_config_map("B", "late", "extra", optional=True)]
    function = deploy(space, variables=variables)
    assert seen(function, "A", "B") == {"A": "ali"}

    space.secrets.patch("login", {"stringData": {"user": "baba"}})
    assert seen(function, "A", "B") == {"A": "baba"}

    space.config_maps.create(resources.config_map("extra", late="here"))
    assert seen(function, "A", "B") == {"A": "baba", "B": "here"}

    function.update(env=plain(B="plain"))
    assert seen(function, "A", "B") == {"B": "plain"}


@same_in_a_pod
def test_a_missing_secret_or_key_is_named_until_it_is_there(space):
    function = deploy(space, variables=[from_secret("TOKEN", "api-token")])
    assert space.functions.verdict("hello", "Ready") == ("False", "SecretNotFound")
    assert "login" in space.functions.condition("hello", "Ready")["message"]

    space.secrets.create(resources.secret("login", user="ali"))
    ready = space.functions.condition("hello", "Ready")
    assert (ready["status"], "api-token" in ready["message"]) == ("False", True)
    assert function.call().failure == NOT_LOADED

    space.secrets.patch("login", {"stringData": {"api-token": "late"}})
    assert seen(function, "TOKEN") == {"TOKEN": "late"}
    settles(lambda: space.functions.verdict("hello", "Ready"), ("True", "Available"))


@same_in_a_pod
@pytest.mark.parametrize("runtime", ["python", "puppet"])
def test_a_value_that_no_variable_can_hold_is_named_instead_of_cut(space, runtime):
    space.secrets.create(resources.secret("login", signing=f"{PASSWORD}\0rest"))
    function = deploy(space, runtime, variables=[from_secret("KEY", "signing")])

    assert function.call().failure == NOT_LOADED

    settles(lambda: space.functions.condition("hello", "Ready")["status"], "False")
    message = space.functions.condition("hello", "Ready")["message"]
    assert "signing" in message
    assert PASSWORD not in message


def test_a_variable_that_is_read_at_start_gets_a_fresh_worker(space):
    pooled = start_pool(space, "nodejs")
    code = 'module.exports = async () => ({ status: 200, body: [require("http").maxHeaderSize] });'
    function = space.deploy(code=code, env="nodejs")

    function.update(env=plain(NODE_OPTIONS="--max-http-header-size=54321"))

    assert function.call().ok().json() == [54321]
    [worker] = function.workers()
    assert worker not in pooled


@pytest.mark.usefixtures("sources")
def test_a_custom_command_is_started_with_the_variables(space):
    pooled = start_pool(space, "puppet")

    function = deploy(space, "puppet", variables=[*plain(**AWKWARD), from_secret("A", "password")])

    assert seen(function, *AWKWARD, "A") == {**AWKWARD, "A": PASSWORD}
    [worker] = function.workers()
    assert worker not in pooled
    assert seen(deploy(space, "puppet", "neighbour"), *AWKWARD, "A") == {}


@pytest.mark.local
@pytest.mark.usefixtures("needs_sandbox")
def test_variables_act_inside_the_sandbox_and_not_on_the_program_that_makes_it(space):
    function = deploy(space, "puppet", variables=plain(LD_BIND_NOW="for the function"))
    assert seen(function, "LD_BIND_NOW") == {"LD_BIND_NOW": "for the function"}

    [inner] = host.worker_processes(function)
    sandbox_init = host.Process.find(int(inner.status()["PPid"]))
    outermost = host.Process.find(int(sandbox_init.status()["PPid"]))

    assert outermost.status()["Name"] == "bwrap"
    assert b"LD_BIND_NOW" not in Path(f"/proc/{outermost.pid}/environ").read_bytes()


@same_in_a_pod
def test_a_flags_value_keeps_its_dollars(space):
    function = deploy(space)
    values = {"A": "pa$$wor$d$$$", "B": "$(A)", "C": "$$(A)"}

    flags = [word for item in values.items() for word in ("--env-var", "=".join(item))]
    space.cli("fn", "update", "--name", "hello", *flags)

    assert seen(function, *"ABC") == {"A": values["A"], "B": values["A"], "C": "$(A)"}


@same_in_a_pod
@pytest.mark.usefixtures("sources")
def test_flags_add_change_and_remove_variables(space, tmp_path):
    (tmp_path / "code").write_text(REPORTERS["binary"])
    space.environments.create(resources.environment("binary"))
    function = Function(space, "hello")
    flags = ["--env", "binary", "--code", tmp_path / "code", "--prefix", function.path]
    flags += ["--env-var", "A=1,b=2", "--env-var", "B=2", "--env-var", "C=3"]
    flags += ["--env-from-secret", "D=login/user", "--env-from-configmap", "E=settings/colour"]

    assert space.cli("fn", "create", "--name", "hello", *flags).stderr == ""
    assert seen(function, *"ABCDE") == {"A": "1,b=2", "B": "2", "C": "3", "D": "ali", "E": "blue"}

    flags = ["--env-var", "B-", "--env-var", "D=dash-", "--env-from-configmap", "C=settings/size"]
    space.cli("fn", "update", "--name", "hello", *flags)
    assert seen(function, *"ABCDE") == {"A": "1,b=2", "C": "large", "D": "dash-", "E": "blue"}


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ("--env-var NAME", "--env-var"),
        ("--env-var =value", "spec.env[0].name"),
        ("--env-from-secret NAME=login", "--env-from-secret"),
    ],
)
def test_a_malformed_variable_flag_is_refused(space, hello, flags, named):
    result = space.cli("fn", "update", "--name", "hello", *flags.split(), status=1)

    assert named in result.stderr
    assert "env" not in space.functions.get("hello")["spec"]


def deploy_secret_users(space):
    """One for each way in which a value reaches a worker, and one that fails to load with it."""
    uses = {"variables": [from_secret("A", "password")], "secrets": space.references("login")}
    users = [deploy(space, runtime, runtime, **uses) for runtime in ("binary", "puppet")]
    users.append(executors.deploy_container(space, "container", secrets=uses["secrets"]))
    for function in users:
        assert PASSWORD in function.call().ok().text
    broken = space.deploy("broken", "def main(:", "python", variables=uses["variables"])
    assert broken.call().failure == NOT_LOADED
    return [*users, broken]


def leaks(texts):
    forms = (PASSWORD, base64.b64encode(PASSWORD.encode()).decode().rstrip("="))
    return [where for where, text in texts.items() if any(form in text for form in forms)]


def test_no_command_prints_a_secret_unasked(space):
    written = json.dumps(resources.secret("login", password=PASSWORD))
    lines = [
        f"secret {verb} --name login --from-literal password={PASSWORD}"
        for verb in ("create", "update")
    ]
    results = [space.cli(*line.split(), "-v", 2) for line in lines]
    # kubectl keeps a copy of what it applied.
    annotations = {"kubectl.kubernetes.io/last-applied-configuration": written}
    space.secrets.patch("login", {"metadata": {"annotations": annotations}})
    deploy(space, variables=[from_secret("A", "password")])

    for line in ("secret list", "secret get --name login", "fn list", "fn getmeta --name hello"):
        for form in ([], ["-o", "wide"], ["-o", "json"], ["-o", "yaml"]):
            results.append(space.cli(*line.split(), *form, "-v", 2))
    results.append(space.cli("secret", "delete", "--name", "login", "--force", "-v", 2))

    assert leaks({str(result.args): result.stdout + result.stderr for result in results}) == []


@pytest.mark.local
@pytest.mark.parametrize("sandbox", ["auto", "off"])
def test_a_secret_is_in_no_log_admin_page_or_process_list(own_space, sandbox):
    space = own_space("--sandbox", sandbox, "--log-level", "debug")
    node = space.installation
    space.cli("secret", "create", "--name", "login", "--from-literal", f"password={PASSWORD}")
    users = deploy_secret_users(space)
    settles(users[-1].workers, [])
    settles(lambda: len(node.state("launcher")["workers"]), 3)

    pages = ["/admin/actors?node=all", "/admin/nodes", space.functions.path]
    pages += [f"/admin/logs/{function.qualified_name}" for function in users]
    texts = {page: node.api.request("GET", page).ok().text for page in pages}
    command_lines = {
        process.pid: Path(f"/proc/{process.pid}/cmdline").read_text()
        for process in [host.Process.find(node.pid), *host.descendants(node.pid)]
    }

    assert len(command_lines) > 3
    assert leaks({**texts, **command_lines, "the node's log": node.log()}) == []
