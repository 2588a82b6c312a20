"""Secrets and config maps reach functions as files."""

import base64

import pytest

from harness import resources


def read(function, path):
    return function.call(do="read", path=path)


@pytest.fixture
def reader(space):
    space.secrets.create(resources.secret("login", password="open sesame", user="ali"))
    space.config_maps.create(resources.config_map("settings", **{"app.conf": "colour = blue\n"}))
    return space.deploy(secrets=space.references("login"), configmaps=space.references("settings"))


def secret_file(space, key, name="login"):
    return f"$TROUPE_SECRETS_DIR/{space.namespace}/{name}/{key}"


def config_file(space):
    return f"$TROUPE_CONFIGS_DIR/{space.namespace}/settings/app.conf"


def test_each_key_is_a_file(space, reader):
    assert read(reader, secret_file(space, "password")).text == "open sesame"
    assert read(reader, secret_file(space, "user")).text == "ali"
    assert read(reader, config_file(space)).text == "colour = blue\n"


@pytest.mark.usefixtures("needs_sandbox")
@pytest.mark.cluster
def test_the_files_are_where_they_are_in_a_pod(space, reader):
    assert read(reader, f"/secrets/{space.namespace}/login/user").text == "ali"
    assert read(reader, f"/configs/{space.namespace}/settings/app.conf").text == "colour = blue\n"


def test_a_secret_may_hold_any_bytes(space, reader):
    content = bytes(range(256))
    space.secrets.patch("login", {"data": {"key": base64.b64encode(content).decode()}})

    assert read(reader, secret_file(space, "key")).body == content


@pytest.mark.cluster
def test_the_next_call_sees_a_changed_secret_or_config_map(space, reader):
    reader.call().ok()

    space.secrets.patch("login", {"stringData": {"password": "changed"}, "data": {"user": None}})
    assert read(reader, secret_file(space, "password")).text == "changed"
    assert read(reader, secret_file(space, "user")).status == 404

    space.config_maps.patch("settings", {"data": {"app.conf": "colour = red\n"}})
    assert read(reader, config_file(space)).text == "colour = red\n"


def test_a_function_gets_only_the_secrets_that_it_names(space, reader):
    space.secrets.create(resources.secret("unrelated", password="private"))

    assert read(reader, secret_file(space, "password", "unrelated")).status == 404


def test_a_function_waits_for_its_missing_secret(space):
    function = space.deploy(secrets=space.references("login"))
    assert function.call().failure == (500, "executor", "specialization_failed")
    assert "login" in space.functions.condition("hello", "Ready")["message"]

    space.secrets.create(resources.secret("login", password="late"))

    assert read(function, secret_file(space, "password")).text == "late"


def test_the_admin_view_shows_no_secret(installation, reader):
    reader.call().ok()

    actors = installation.api.request("GET", "/admin/actors?node=all").ok().body

    assert reader.qualified_name.encode() in actors
    assert b"open sesame" not in actors
    assert base64.b64encode(b"open sesame") not in actors


@pytest.mark.local
def test_the_files_are_there_without_a_sandbox(own_space):
    space = own_space("--sandbox", "off")
    space.secrets.create(resources.secret("login", password="open sesame"))
    function = space.deploy(secrets=space.references("login"))

    assert read(function, secret_file(space, "password")).text == "open sesame"
