"""How the CLI and the node prove who they are, and check whom they talk to."""

import json
import sys
from pathlib import Path

import pytest
import yaml

from harness import binary, resources
from harness.api import refusal
from kubeconfigs import encoded

# Prints the next of the statuses in its first argument, and counts its runs in the second.
PLUGIN = """
import json, os, pathlib, sys
statuses, runs = json.loads(sys.argv[1]), pathlib.Path(sys.argv[2])
with runs.open("a") as file:
    print(os.environ["GREETING"], file=file)
status = statuses[min(len(runs.read_text().split()), len(statuses)) - 1]
version = json.loads(os.environ["KUBERNETES_EXEC_INFO"])["apiVersion"]
print(json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": status}))
"""


@pytest.fixture
def list_functions(space):
    """Runs `fn list` with these kubeconfigs. It must show the space's function, or fail."""
    space.functions.create(resources.function("listed"))

    def run(*paths, status=0):
        settings = {"KUBECONFIG": ":".join(map(str, paths))}
        line = ["fn", "list", "-n", space.namespace, "--kube-context", "lab"]
        result = binary.run(line, settings, status)
        assert ("listed" in result.stdout) == (status == 0)
        return result.stderr

    return run


@pytest.fixture
def certificate(lab, space):
    """The files of an administrator's certificate and key."""
    paths = lab.control("client-cert", space.namespace, "system:masters").split()
    return [Path(path) for path in paths]


@pytest.fixture
def runs(tmp_path):
    return tmp_path / "runs"


def plugin(runs, *statuses):
    settings = {
        "apiVersion": "client.authentication.k8s.io/v1",
        "interactiveMode": "Never",
        "command": sys.executable,
        "args": ["-c", PLUGIN, json.dumps(statuses), str(runs)],
        "env": [{"name": "GREETING", "value": "hello"}],
    }
    return {"exec": settings}


def test_a_token_is_accepted_or_refused(kubeconfigs, list_functions):
    list_functions(kubeconfigs.make())

    assert "credentials" in list_functions(kubeconfigs.make({"token": "wrong"}), status=1)


def test_a_user_without_the_right_is_told_so(space, kubeconfigs, list_functions):
    token = space.kubectl("create", "token", "default").strip()

    assert "forbidden" in list_functions(kubeconfigs.make({"token": token}), status=1)


def test_a_token_file_is_read_again_when_it_changes(
    lab, space, kubeconfigs, outside_node, tmp_path
):
    file = tmp_path / "token"
    file.write_text(f"{lab.token}\n")
    node = outside_node(kubeconfigs.make({"tokenFile": str(file)}))
    maps = node.api.collection("configmaps", space.namespace)
    maps.create(resources.config_map("before"))

    file.write_text(space.kubectl("create", "token", "default"))
    refused = refusal(maps.create, resources.config_map("refused"))
    file.write_text(lab.token)
    maps.create(resources.config_map("restored"))

    assert f"system:serviceaccount:{space.namespace}:default" in refused["message"]
    assert space.config_maps.names() == ["before", "restored"]


def test_a_client_certificate_may_be_in_files_or_inline(
    lab, kubeconfigs, list_functions, certificate
):
    files = dict(zip(["client-certificate", "client-key"], certificate, strict=True))
    authority = {
        "certificate-authority": None,
        "certificate-authority-data": encoded(lab.authority),
    }

    list_functions(kubeconfigs.make({key: str(path) for key, path in files.items()}))
    list_functions(kubeconfigs.make({f"{k}-data": encoded(p) for k, p in files.items()}, authority))


def test_a_relative_path_starts_at_the_kubeconfig(lab, kubeconfigs, list_functions, tmp_path):
    (tmp_path / "token").write_text(lab.token)
    (tmp_path / "ca.crt").write_bytes(lab.authority.read_bytes())

    list_functions(kubeconfigs.make({"tokenFile": "token"}, {"certificate-authority": "ca.crt"}))


def test_an_exec_plugin_may_give_a_token(lab, kubeconfigs, list_functions, runs):
    list_functions(kubeconfigs.make(plugin(runs, {"token": lab.token})))

    assert runs.read_text().split() == ["hello"]


def test_an_exec_plugin_may_give_a_certificate(kubeconfigs, list_functions, runs, certificate):
    public, private = (path.read_text() for path in certificate)
    status = {"clientCertificateData": public, "clientKeyData": private}

    list_functions(kubeconfigs.make(plugin(runs, status)))


def test_an_exec_plugin_runs_again_after_a_refusal(lab, kubeconfigs, list_functions, runs):
    list_functions(kubeconfigs.make(plugin(runs, {"token": "revoked"}, {"token": lab.token})))

    assert len(runs.read_text().split()) == 2


@pytest.mark.parametrize(("expiry", "kept"), [("2999", True), ("2001", False)])
def test_an_exec_plugins_token_is_kept_until_it_expires(
    lab, space, kubeconfigs, outside_node, runs, expiry, kept
):
    status = {"token": lab.token, "expirationTimestamp": f"{expiry}-01-01T00:00:00Z"}
    node = outside_node(kubeconfigs.make(plugin(runs, status)))
    before = runs.read_text()

    node.api.collection("configmaps", space.namespace).create(resources.config_map("later"))

    assert (runs.read_text() == before) == kept


def test_an_exec_plugin_that_fails_is_named(kubeconfigs, list_functions, runs):
    user = {"exec": {**plugin(runs)["exec"], "command": "/bin/false"}}

    assert "/bin/false" in list_functions(kubeconfigs.make(user), status=1)


def test_a_server_of_another_authority_is_refused(lab, kubeconfigs, list_functions):
    other = {"certificate-authority": str(lab.folder / "client-ca.crt")}
    unchecked = {"certificate-authority": None, "insecure-skip-tls-verify": True}

    for settings in (other, {"certificate-authority": None}):
        assert "certificate" in list_functions(kubeconfigs.make(cluster=settings), status=1)
    list_functions(kubeconfigs.make(cluster=unchecked))


@pytest.mark.parametrize("host", ["localhost", "127.0.0.2"])
def test_a_server_of_another_name_is_refused(lab, kubeconfigs, list_functions, host):
    alias = {"server": lab.url.replace(lab.host, host)}

    refusal = list_functions(kubeconfigs.make(cluster=alias), status=1)

    assert f"its certificate is not trusted for {host}" in refusal
    list_functions(kubeconfigs.make(cluster=alias | {"tls-server-name": "kubernetes.default.svc"}))


def test_a_kubeconfig_may_have_crlf_a_byte_order_mark_and_comments(kubeconfigs, list_functions):
    lines = yaml.safe_dump(kubeconfigs.document()).splitlines()
    commented = [f"{line}  # why" if number % 2 else line for number, line in enumerate(lines)]

    list_functions(kubeconfigs.save("\r\n".join(["\ufeff# Saved on Windows", *commented, ""])))


def test_several_kubeconfigs_merge_and_the_first_entry_wins(kubeconfigs, list_functions):
    only_users = kubeconfigs.save(yaml.safe_dump({"users": kubeconfigs.document()["users"]}))
    wrong_token = kubeconfigs.make({"token": "wrong"})

    list_functions(only_users, wrong_token)
    assert "credentials" in list_functions(wrong_token, only_users, status=1)


@pytest.mark.parametrize(
    "user", [{"auth-provider": {"name": "oidc"}}, {"username": "me"}, {"as": "other"}], ids=str
)
def test_credentials_of_an_unsupported_sort_are_refused_by_name(kubeconfigs, list_functions, user):
    [key] = user

    assert f"{key} is not supported" in list_functions(kubeconfigs.make(user), status=1)


def test_an_unknown_context_is_refused(space):
    assert "elsewhere" in space.cli("fn", "list", "--kube-context", "elsewhere", status=1).stderr
