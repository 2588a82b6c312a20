"""What newcomers type by mistake either works, or gets advice."""

import pytest

from harness import resources


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("fn lst", "'troupe function' has no command 'lst'; it has create, update, get,"),
        ("fn create hello", "'hello' needs a flag before it, such as --name"),
        ("restore app.zip", "'app.zip' needs a flag before it, such as --file"),
        ("fn create --name x --deploy a.py b.py", "quote a glob, as in --deployarchive 'src/*'"),
        ("env create --name x --image y --maxmemory 256Mi", "not '256Mi' (Memory limit in MiB)"),
        ("dump --file /absent/a.zip", "there is no folder /absent;"),
        ("fn list --nmae x", "'troupe function list' has no flag --nmae"),
        ("fn lst", "Did you mean 'list'?"),
        ("evn list", "Did you mean 'env'?"),
        ("fn get --nmae x", "Did you mean '--name'?"),
        ("fn create --entryPoint=a.b", "Did you mean '--entrypoint'?"),
        ("fnn wait --name x", "'troupe' has no command 'fnn'"),
        ("fn --name x get", "'troupe function' has no flag --name"),
        ("console --valid-for 1w", "such as 500ms, 1m30s or 7d, not '1w'"),
    ],
)
def test_a_mistyped_command_gets_advice(space, line, advice):
    assert advice in space.cli(*line.split(), status=1).stderr


def test_a_bad_function_name_is_refused_once(space, hello, tmp_path):
    code = tmp_path / "code"
    code.write_bytes(resources.puppet())

    result = space.cli("fn", "create", "--name", "A_1", "--env", "puppet", "--code", code, status=1)

    assert "metadata.name" in result.stderr
    assert "packageref" not in result.stderr


@pytest.mark.parametrize("tail", ["/users/:id", "/static/*"])
def test_another_frameworks_template_draws_a_warning(space, hello, tail):
    result = space.cli("route", "create", "--url", space.path(tail), "--function", "hello")

    assert "{name}" in result.stderr


def test_deploying_the_current_folder_takes_its_content(space, hello, tmp_path, monkeypatch):
    (tmp_path / "code.json").write_bytes(resources.puppet())
    (tmp_path / "data.txt").write_text("found")
    monkeypatch.chdir(tmp_path)

    space.cli("fn", "update", "--name", "hello", "--deploy", ".")

    assert hello.call(do="read", path="$USERFUNCVOL/deployarchive/data.txt").text == "found"
