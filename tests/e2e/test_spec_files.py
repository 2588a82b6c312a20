"""Reading spec files: what is refused, what is warned of, and the forms that people save."""

import json

import pytest
import yaml

from harness import binary, inventory, resources
from harness.repository import CONFIG, Repository

pytestmark = pytest.mark.local("the client alone decides this")

FILE = "specs/shop.yaml"
SHOP = """\
apiVersion: fission.io/v1
kind: Environment
metadata:
  name: python
spec:
  version: 3
  poolsize: 0
  runtime:
    image: ghcr.io/fission/python-env
---
kind: ArchiveUploadSpec
name: code
include:
- shop.py
---
apiVersion: fission.io/v1
kind: Package
metadata:
  name: shop-code
spec:
  environment: {name: python}
  deployment:
    type: url
    url: archive://code
---
apiVersion: fission.io/v1
kind: Function
metadata:
  name: shop
  annotations:
    note: |
      Grüße 🛒
      ---
      kind: Package
spec:
  environment:
    name: "python"
  package:
    packageref:
      name: 'shop-code'
  concurrency: 5
---
apiVersion: fission.io/v1
kind: HTTPTrigger
metadata:
  name: front
spec:
  relativeurl: /shop-front
  methods: [GET]
  functionref:
    type: name
    name: "shop"
"""


@pytest.fixture
def repo(space, tmp_path, monkeypatch):
    repository = Repository(space, tmp_path)
    repository.write("shop.py", "def main():\n    return 'shop'\n")
    repository.write(FILE, SHOP)
    monkeypatch.chdir(tmp_path)
    return repository


def edited(*changes):
    """SHOP with each text replaced by the one that follows it."""
    text = SHOP
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    return text


def with_setting(text):
    return edited("  concurrency: 5\n", f"  concurrency: 5\n  {text}\n")


def refusal(repo):
    """What `validate` says, which `apply` must say too, and without writing."""
    said = repo.spec("validate", status=1).stderr
    assert repo.apply(status=1).stderr == said
    assert inventory.names(repo.space) == set()
    return said


def assert_said(output, start, *words):
    """Some line holds `start`, and after it all the words."""
    rests = [line.partition(start)[2] for line in output.splitlines() if start in line]
    assert any(all(word in rest for word in words) for rest in rests), output


def test_a_valid_folder_draws_no_warning_and_needs_no_node_when_offline(repo, tmp_path):
    nowhere = {"TROUPE_DATA_DIR": str(tmp_path / "no-node")}

    assert repo.spec("validate").stderr == ""
    assert binary.run(["spec", "validate", "--offline"], nowhere).stderr == ""
    assert "no node" in binary.run(["spec", "validate"], nowhere, status=1).stderr
    assert inventory.names(repo.space) == set()


TIMER = """---
kind: TimeTrigger
metadata: {name: nightly}
spec:
  cron: "@daily"
  functionref: {type: name, name: shop}
"""
WEIGHTS = "type: function-weights\n    functionweights:\n      shop: 50\n      ghost: 50"

# The file, a text on the line to blame, and what the message must hold.
FAULTS = {
    "unknown archive": (
        edited("archive://code", "archive://ghost"),
        "archive://ghost",
        ["spec.deployment.url", "ghost"],
    ),
    "unused archive": (
        SHOP + "---\n{kind: ArchiveUploadSpec, name: spare, include: [shop.py]}\n",
        "spare",
        ["spare"],
    ),
    "no file to include": (edited("- shop.py", "- ghost*.py"), "include", ["include", "ghost*.py"]),
    "absent package": (
        edited("'shop-code'", "ghost"),
        "ghost",
        ["spec.package.packageref.name", "ghost"],
    ),
    "package in another namespace": (
        edited("'shop-code'", "shop-code\n      namespace: elsewhere"),
        "elsewhere",
        ["spec.package.packageref.namespace"],
    ),
    "unknown function": (edited('"shop"', "ghost"), "ghost", ["spec.functionref.name", "ghost"]),
    "unknown weighted function": (
        edited('type: name\n    name: "shop"', WEIGHTS),
        "ghost",
        ["spec.functionref.functionweights", "ghost"],
    ),
    "timer of an unknown function": (
        SHOP + TIMER.replace("shop", "ghost"),
        "ghost",
        ["spec.functionref.name", "ghost"],
    ),
    "text for a number": (
        edited("concurrency: 5", "concurrency: many"),
        "many",
        ["spec.concurrency: must be a whole number"],
    ),
    "number out of range": (edited("version: 3", "version: 4"), "version: 4", ["spec.version"]),
    "bad name": (edited("name: front", "name: Front_Door"), "Front_Door", ["metadata.name"]),
    "bad path": (edited("/shop-front", "/a/{b"), "/a/{b", ["spec.relativeurl"]),
    "bad list item": (edited("[GET]", "\n  - GET\n  - FETCH"), "FETCH", ["spec.methods"]),
    "unsafe pod": (
        edited("  runtime:\n", "  runtime:\n    podspec: {hostPID: true}\n"),
        "hostPID",
        ["spec.runtime.podspec"],
    ),
    "image that this node cannot run": (
        edited("python-env", "cobol-env"),
        "cobol-env",
        ["spec.runtime.image"],
    ),
    "duplicate key": (with_setting("concurrency: 6"), "concurrency: 6", ["concurrency"]),
    "duplicate key in another case": (with_setting("Concurrency: 6"), ": 6", ["oncurrency"]),
    "tab": (edited("  concurrency", "\tconcurrency"), "\t", ["tab"]),
    "unknown alias": (edited("concurrency: 5", "concurrency: *five"), "*five", ["anchor"]),
    "alias of itself": (with_setting("loop: &loop [*loop]"), "&loop", ["own anchor"]),
    "merge of a number": (with_setting("<<: 5"), "<<", ["<<"]),
    "document that is a list": (SHOP + "---\n- kind: Function\n", "- kind", []),
}


@pytest.mark.parametrize(("text", "culprit", "words"), FAULTS.values(), ids=FAULTS)
def test_an_error_names_file_line_and_field_and_nothing_is_applied(repo, text, culprit, words):
    repo.write(FILE, text)

    assert_said(refusal(repo), f"{repo.place(FILE, culprit)}: ", *words)


def test_the_errors_of_all_files_are_listed_at_once(repo):
    repo.write(FILE, edited("version: 3", "version: 4", "concurrency: 5", "concurrency: many"))
    repo.write("specs/deep/broken.yml", "kind: Function\nspec: a: b\n")

    said = refusal(repo)

    assert f"{repo.place(FILE, 'version: 4')}: " in said
    assert f"{repo.place(FILE, 'many')}: " in said
    assert "specs/deep/broken.yml:2: " in said


def test_an_object_that_is_declared_twice_is_refused_with_both_places(repo):
    repo.declare("twin", resources.environment("python"))

    said = refusal(repo)

    assert "specs/twin.yaml:" in said
    assert FILE in said


def test_two_routes_with_one_path_and_method_are_refused(repo):
    repo.declare("twin", resources.trigger("twin", "shop", relativeurl="/shop-front"))

    assert_said(refusal(repo), "specs/twin.yaml:", "front")


def test_a_folder_needs_one_deployment_config_with_a_uid(repo):
    repo.write("specs/second.yaml", "kind: DeploymentConfig\nname: second\nuid: second\n")
    assert "DeploymentConfig" in refusal(repo)

    repo.remove("second")
    repo.write(CONFIG, "kind: DeploymentConfig\nname: shop\n")
    assert "uid" in refusal(repo)

    (repo.root / CONFIG).unlink()
    assert "spec init" in refusal(repo)
    assert "nowhere" in repo.apply("--specdir", "nowhere", status=1).stderr


SPARE_PACKAGE = json.dumps(resources.package("spare", "python"))
CONTAINER = "{name: python, env: [{name: MODE, value: quiet}]}"
BOTH = f"  runtime:\n    container: {CONTAINER}\n    podspec:\n      containers: [{CONTAINER}]\n"

WARNINGS = {
    "unused package": (f"{SHOP}---\n{SPARE_PACKAGE}\n", "spare", ["spare"]),
    "undeclared environment": (edited('"python"', "ghost"), "ghost", ["spec.environment", "ghost"]),
    "missing secret": (with_setting("secrets: [{name: ghost}]"), "ghost", ["spec.secrets"]),
    "missing config map": (
        with_setting("configmaps: [{name: ghost}]"),
        "ghost",
        ["spec.configmaps"],
    ),
    "method": (SHOP + "  method: POST\n", "POST", ["spec.method"]),
    "container and podspec": (edited("  runtime:\n", BOTH), "podspec", ["container", "podspec"]),
    "pool size of an old version": (
        edited("version: 3", "version: 2", "poolsize: 0", "poolsize: 1"),
        "poolsize",
        ["spec.poolsize"],
    ),
    "low specialization timeout": (
        with_setting("InvokeStrategy: {ExecutionStrategy: {SpecializationTimeout: 5}}"),
        "InvokeStrategy",
        ["SpecializationTimeout"],
    ),
    "unknown field": (with_setting("functionTimout: 5"), "Timout", ["spec.functionTimout"]),
    "unknown kind": (SHOP + "---\nkind: Deployment\n", "Deployment", ["Deployment"]),
}


@pytest.mark.parametrize(("text", "culprit", "words"), WARNINGS.values(), ids=WARNINGS)
def test_a_warning_names_file_and_line_and_stops_nothing(repo, space, text, culprit, words):
    repo.write(FILE, text)

    for command in ("validate", "apply"):
        assert_said(repo.spec(command).stderr, f"Warning: {repo.place(FILE, culprit)}: ", *words)

    assert space.functions.names() == ["shop"]


def test_a_secret_that_exists_draws_no_warning(repo, space):
    space.secrets.create(resources.secret("login"))
    repo.write(FILE, with_setting("secrets: [{name: login}]"))

    assert repo.spec("validate").stderr == ""


def as_json(**layout):
    documents = yaml.safe_load_all(SHOP)
    return "\n---\n".join(json.dumps(each, ensure_ascii=False, **layout) for each in documents)


SAME = {
    "CRLF": SHOP.replace("\n", "\r\n"),
    "BOM": "\ufeff" + SHOP,
    "BOM before a separator": "\ufeff---\r\n" + SHOP.replace("\n", "\r\n"),
    "UTF-16 LE": ("\ufeff" + SHOP.replace("\n", "\r\n")).encode("utf-16-le"),
    "UTF-16 BE": ("\ufeff" + SHOP).encode("utf-16-be"),
    "no final newline": SHOP.rstrip(),
    "comments": "# Shop\n" + edited("\n---\n", "\n# ---\n--- # next\n", ": 5", ": 5  # or 6"),
    "empty documents": "---\n---\n# nothing\n---\n" + edited("\n---\n", "\n---\n\n---\n") + "---\n",
    "directive and end markers": "%YAML 1.1\n---\n" + edited("\n---\n", "\n...\n---\n"),
    "tabs between words": edited("concurrency: 5", "concurrency:\t5\t"),
    "merge keys": edited(
        "  version: 3\n", "  <<: [{version: 3, poolsize: 9}, {version: 1}]\n",
        "  concurrency: 5\n", "  concurrency: 5\n  <<: {concurrency: 9}\n",
    ),
    "JSON documents": as_json(),
    "JSON with tabs": as_json(indent="\t"),
    "another key case": edited(
        "kind: Function", "Kind: Function",
        "metadata:", "Metadata:",
        "packageref", "packageRef",
        "relativeurl", "relativeURL",
        "poolsize", "poolSize",
        "include:", "Include:",
    ),
    "what a server adds": edited(
        "  name: front\n",
        "  name: front\n  creationTimestamp: null\n  resourceVersion: '7'\n  uid: abc\n",
        "    url: archive://code\n",
        "    url: archive://code\nstatus:\n  buildstatus: failed\n",
    ),
}  # fmt: skip


@pytest.mark.parametrize("saved", SAME.values(), ids=SAME)
def test_another_way_to_save_the_file_gives_the_same_objects(repo, space, saved):
    repo.apply()
    plain = inventory.contents(space)
    assert plain["functions/shop"]["annotations"]["note"] == "Grüße 🛒\n---\nkind: Package\n"
    space.clear()

    repo.write(FILE, saved)

    assert repo.apply().stderr == ""
    assert inventory.contents(space) == plain


def test_an_alias_repeats_its_anchor_and_a_merge_yields_to_the_maps_own_keys(repo, space):
    resource = "resources:\n    requests: &small {cpu: 10m, memory: &memory 64Mi}\n"
    resource += "    limits: {<<: *small, cpu: 20m, ephemeral-storage: *memory}"
    repo.write(FILE, with_setting(resource))

    repo.apply()

    assert space.functions.get("shop")["spec"]["resources"] == {
        "requests": {"cpu": "10m", "memory": "64Mi"},
        "limits": {"cpu": "20m", "memory": "64Mi", "ephemeral-storage": "64Mi"},
    }


def test_keys_that_users_choose_keep_their_case_and_quoted_values_stay_text(repo, space):
    labels = {"Name": "true", "name": "007", "SPEC": "null"}
    repo.write(FILE, edited("  name: front\n", f"  name: front\n  labels: {json.dumps(labels)}\n"))

    repo.apply()

    assert space.triggers.get("front")["metadata"]["labels"] == labels


def test_yml_and_json_files_are_read_at_any_depth_and_others_are_not(repo, space):
    for name in ("a/b/short.yml", "plain.json", "backup.yaml.orig", "notes.txt"):
        stem = name.rpartition("/")[2].partition(".")[0]
        repo.write(f"specs/{name}", json.dumps(resources.environment(stem), indent=2))
    repo.write("specs/empty.yaml", "")

    repo.apply()

    assert space.environments.names() == ["plain", "python", "short"]


def test_a_json_file_may_hold_the_surrogate_pairs_that_yaml_forbids(repo, space):
    environment = resources.environment("nodejs")
    environment["metadata"]["annotations"] = {"note": "🛒"}
    repo.write("specs/node.json", json.dumps(environment, ensure_ascii=True))

    repo.apply()

    assert space.environments.get("nodejs")["metadata"]["annotations"]["note"] == "🛒"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_lines_are_counted_alike_in_a_file_from_windows(repo, encoding):
    text = edited("concurrency: 5", "concurrency: many")
    repo.write(FILE, text)
    place = repo.place(FILE, "many")

    repo.write(FILE, text.replace("\n", "\r\n").encode(encoding))

    assert_said(refusal(repo), f"{place}: ", "spec.concurrency")


def test_text_that_is_not_unicode_is_refused_by_that_name(repo):
    repo.write("specs/old.yaml", "kind: Function\nmetadata:\n  name: grüße\n".encode("cp1252"))

    assert_said(refusal(repo), "specs/old.yaml:3: ", "UTF-8")


def laughs(levels, repeat):
    lines = ["kind: Function", "l0: &l0 {a: b}"]
    lines += [f"l{n + 1}: &l{n + 1} {repeat(f'*l{n}')}" for n in range(levels)]
    return "\n".join(lines)


EXCESSES = {
    "size": (lambda: "# " + "x" * 2**24, "16 MiB"),
    "depth": (lambda: "spec: " + "[" * 65 + "]" * 65, "deep"),
    "depth that would exhaust a stack": (lambda: "spec: " + "[" * 100_000, "deep"),
    "depth through aliases": (lambda: laughs(100, lambda alias: f"[{alias}]"), "deep"),
    "aliases": (lambda: laughs(30, lambda alias: f"[{', '.join([alias] * 9)}]"), "alias"),
    "merges": (lambda: laughs(30, lambda alias: f"{{<<: [{', '.join([alias] * 9)}]}}"), "alias"),
    "aliases of a long text": (
        lambda: f"a: &a {'x' * 2**20}\nb: [{', '.join(['*a'] * 1000)}]",
        "alias",
    ),
}


@pytest.mark.parametrize(("make", "cause"), EXCESSES.values(), ids=EXCESSES)
def test_a_file_past_a_limit_is_refused_with_the_cause(repo, space, make, cause):
    repo.write("specs/huge.yaml", make())

    assert_said(repo.apply(status=1).stderr, "specs/huge.yaml", cause)
    assert inventory.names(space) == set()
