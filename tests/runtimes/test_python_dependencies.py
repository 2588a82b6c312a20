"""Each way to declare and lock a Python project's dependencies, and the cache of them."""

import base64
import json
import shutil
import ssl
import subprocess

import pytest

from builder_process import Builder
from python_index import PythonIndex, wheel

NEWEST = {"web": "2.0", "core": "2.0"}
LOCKED = {"web": "1.0", "core": "1.0"}
PROJECT = '[project]\nname = "shop"\nversion = "1.2"\n'
PYPROJECT = PROJECT + 'dependencies = ["web>=1"]\n[dependency-groups]\ndev = ["lint"]\n'
POETRY = """
[tool.poetry]
name = "shop"
version = "1.2"
[tool.poetry.dependencies]
python = "^3.9"
web = "^1.0 || ^2.0"
windows = { version = "*", platform = "win32" }
[tool.poetry.group.dev.dependencies]
lint = "*"
"""
PIPFILE = '[packages]\nWeb = ">=1"\n[dev-packages]\nlint = "*"\n'
# A backend without dependencies. It delivers the wheel that the test put beside it.
BACKEND = {
    "backend.py": "import glob, shutil\ndef build_wheel(folder, *_):\n"
    "    [name] = glob.glob('*.whl')\n    shutil.copy(name, folder)\n    return name\n",
}
BUILD_SYSTEM = "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n"


def stock(index):
    for version in ("1.0", "2.0"):
        index.add("web", version, "Requires-Dist: core\n")
        index.add("core", version)
    index.add("lint", "1.0")
    return index


@pytest.fixture
def pypi():
    with PythonIndex() as index:
        yield stock(index)


@pytest.fixture
def build(pypi, tmp_path):
    return Builder("python", tmp_path, {"PIP_INDEX_URL": pypi.url, "PIP_RETRIES": "0"}).build


def installed(build):
    """The dependencies' versions, which uv must have installed."""
    assert build.status == 0
    assert "pip takes over" not in build.log
    names = (about.name.removesuffix(".dist-info") for about in build.result.glob("*.dist-info"))
    return dict(name.split("-") for name in names if not name.startswith("shop-"))


def run(build, *command):
    variables = {"PATH": "/usr/bin", "PYTHONPATH": f"{build.result}:{build.result}/src"}
    return subprocess.check_output(command, cwd=build.result, env=variables, text=True)


def locks(pypi, python=">=3.9"):
    """Each tool's files, which pin version 1.0 of everything, `lint` for development."""
    files = {name: pypi.file(name, "1.0") for name in ("web", "core", "lint")}
    host = "https://files.pythonhosted.org"

    def each(template, names=files):
        return "".join(
            f'[[package]]\nname = "{name}"\nversion = "1.0"\n'
            + template.format(file=files[name][0], hash=files[name][1], hex=files[name][1][7:])
            + "\n"
            for name in names
        )

    pyproject = PYPROJECT.replace("dependencies =", f'requires-python = "{python}"\ndependencies =')
    in_uv = 'source = {{ registry = "https://pypi.org/simple" }}\n'
    in_uv += f'wheels = [{{{{ url = "{host}/{{file}}", hash = "{{hash}}" }}}}]'
    uv = f"""version = 1
requires-python = "{python}"
{each(in_uv, ["core", "lint"])}{each(in_uv, ["web"])}dependencies = [{{ name = "core" }}]
[[package]]
name = "shop"
version = "1.2"
source = {{ virtual = "." }}
dependencies = [{{ name = "web" }}]
dev-dependencies = {{ dev = [{{ name = "lint" }}] }}
metadata = {{ requires-dist = [{{ name = "web", specifier = ">=1" }}] }}
"""
    listed = each('files = [{{ file = "{file}", hash = "{hash}" }}]')
    in_pylock = (
        f'wheels = [{{{{ url = "{host}/{{file}}", hashes = {{{{ sha256 = "{{hex}}" }}}} }}}}]'
    )
    pylock = f'lock-version = "1.0"\nrequires-python = "{python}"\n{each(in_pylock)}'
    pylock = pylock.replace("[package]", "[packages]") + "marker = \"'dev' in dependency_groups\"\n"
    pinned = {name: {"version": "==1.0", "hashes": [files[name][1]]} for name in files}
    pipenv = {"_meta": {}, "develop": {"lint": pinned.pop("lint")}, "default": pinned}
    return {
        "uv.lock": {"pyproject.toml": pyproject, "uv.lock": uv},
        "poetry.lock": {"pyproject.toml": POETRY.replace("^3.9", python), "poetry.lock": listed},
        "pdm.lock": {"pyproject.toml": pyproject, "pdm.lock": listed},
        "pylock.toml": {"pyproject.toml": pyproject, "pylock.toml": pylock},
        "Pipfile.lock": {"Pipfile": PIPFILE, "Pipfile.lock": json.dumps(pipenv)},
    }


LOCKS = ["uv.lock", "poetry.lock", "pdm.lock", "pylock.toml", "Pipfile.lock"]


@pytest.mark.parametrize(
    "source",
    [
        {"pyproject.toml": "\ufeff" + PYPROJECT},
        {"pyproject.toml": POETRY, "uv.lock": "version = 1"},
        {"Pipfile": PIPFILE, "pyproject.toml": "[tool.ruff]", "setup.cfg": "[flake8]"},
        {"requirements.txt": "# Nothing.", "pyproject.toml": PYPROJECT},
        {"requirements.txt": "web", "environment.yml": "dependencies:", "pyproject.toml": "["},
        {
            "requirements/production.txt": "-r base.txt",
            "requirements/base.txt": "web".encode("utf-16"),
            "requirements/local.txt": "lint",
        },
    ],
    ids=" ".join,
)
def test_a_manifest_gets_the_newest_versions_and_no_development_tools(build, source):
    assert installed(build(source)) == NEWEST


@pytest.mark.parametrize(
    ("constraint", "version"),
    [("^1", "1.0"), ("~1.0", "1.0"), ("1.*", "1.0"), ("1.0", "1.0"), (">= 1, != 2.*", "1.0")],
)
def test_poetrys_constraints(build, constraint, version):
    source = {"pyproject.toml": POETRY.replace("^1.0 || ^2.0", constraint)}
    assert installed(build(source))["web"] == version


@pytest.mark.parametrize("lock", LOCKS)
def test_a_lock_gives_its_versions_through_the_mirror(build, pypi, lock):
    assert installed(build(locks(pypi)[lock])) == LOCKED


@pytest.mark.parametrize("lock", LOCKS)
def test_a_file_that_differs_from_its_locked_hash_is_refused(build, pypi, lock):
    source = locks(pypi)[lock]
    pypi.add("core", "1.0", files={"core.py": "changed"})
    result = build(source)
    assert result.status != 0
    assert "Hash mismatch for `core==1.0`" in result.log


@pytest.mark.parametrize("lock", LOCKS)
def test_a_lock_that_is_behind_its_manifest_is_an_error(build, pypi, lock):
    source = locks(pypi)[lock]
    manifest = next(iter(source))
    source[manifest] = source[manifest].replace('>=1"', '>=2"').replace("^1.0 || ", "")
    result = build(source)
    assert result.status == 1
    assert result.last_line.startswith(f"build: {lock} is out of date: {manifest} requires ")
    assert "but the lock has 1.0. Run `" in result.last_line


@pytest.mark.parametrize("lock", LOCKS[:4])
def test_a_lock_for_a_newer_python_is_completed_for_the_runtimes(build, pypi, lock):
    pypi.add("web", "1.0", "Requires-Dist: core\nRequires-Dist: old; python_version < '3.12'\n")
    pypi.add("old", "1.0")
    del pypi.wheels["core-1.0-py3-none-any.whl"]
    pypi.add("core", "1.0", tag="cp313-none-linux_x86_64")
    source = locks(pypi, ">=3.13")[lock]
    pypi.add("core", "1.0", files={"core.py": "# Compiled for this Python."})
    result = build(source | {".python-version": "3.13"})
    assert installed(result) == LOCKED | {"old": "1.0"}
    assert "warning: the project asks for Python >=3.13, but the runtime has 3.11" in result.log


def test_a_locked_package_that_needs_a_newer_python_fails_with_the_way_out(build, pypi):
    pypi.add("core", "1.0", "Requires-Python: >=3.13\n")
    result = build(locks(pypi, ">=3.13")["uv.lock"])
    assert result.status == 1
    assert "make the project ask for 3.11 instead of >=3.13" in result.last_line


def test_includes_constraints_variables_and_hashes(build, pypi):
    source = {"requirements.txt": "-r a/b.txt", "a/b.txt": "-c c.txt\n${NAME}", "a/c.txt": "core<2"}
    assert installed(build(source, NAME="web")) == {"web": "2.0", "core": "1.0"}
    lines = [f"{name}==1.0 \\\n  --hash={pypi.file(name, '1.0')[1]}\n" for name in LOCKED]
    assert installed(build({"requirements.txt": "".join(lines)})) == LOCKED
    assert build({"requirements.txt": lines[0]}).status == 1


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"environment.yml": "dependencies:\n- numpy"}, "environment.yml lists conda packages"),
        ({"poetry.lock": ""}, "poetry.lock cannot be installed without its pyproject.toml"),
        ({"Requirements.txt": "web"}, "Requirements.txt is not a name that a build follows"),
        ({"requirements.txt": "\n-r gone.txt"}, "requirements.txt:2: gone.txt does not exist"),
        ({"requirements.txt": "-r requirements.txt"}, "requirements.txt:1: requirements.txt incl"),
        ({"pyproject.toml": "[project]\nname = shop\n"}, "pyproject.toml:2: Invalid value"),
        ({"pyproject.toml": PROJECT + "dependencies = 'web'"}, "pyproject.toml: project.depend"),
        ({"Pipfile.lock": "{\n<<<<"}, "Pipfile.lock:2: Expecting"),
        (
            {"pyproject.toml": PYPROJECT, "Pipfile": "[packages]\nlint = '*'"},
            "Pipfile requires lint, but the build follows pyproject.toml",
        ),
    ],
)
def test_a_file_that_cannot_be_followed_is_named(build, source, message):
    result = build(source)
    assert result.status == 1
    assert result.last_line.startswith(f"build: {message}")


def test_files_that_only_look_like_manifests_install_nothing(build):
    source = {"setup.py": "DB = 1", "environment.yml": "debug: 1", "requirements-dev.txt": "lint"}
    assert installed(build(source)) == {}


def test_pips_settings_reach_uv(build, pypi, tmp_path):
    source = {"requirements.txt": "web"}
    assert installed(build(source, PIP_NO_DEPS="yes")) == {"web": "2.0"}
    (config := tmp_path / "pip.conf").write_text("[install]\nconstraint = pins.txt")
    assert installed(build(source | {"pins.txt": "web<2"}, PIP_CONFIG_FILE=config))["web"] == "1.0"
    vendored = source | {f"wheels/{name}": data for name, data in wheel("web", {}).items()}
    assert installed(build(vendored, PIP_NO_INDEX="1", PIP_FIND_LINKS="wheels")) == {"web": "0.1"}


def test_a_files_index_wins_and_its_password_stays_out_of_the_log(build):
    with PythonIndex() as private:
        private.add("web", "0.5")
        url = private.url.replace("//", "//user:hush@")
        result = build({"requirements.txt": f"--index-url {url}\nweb"})
    assert installed(result) == {"web": "0.5"}
    assert private.requests[0][1] == f"Basic {base64.b64encode(b'user:hush').decode()}"
    assert "hush" not in result.log


@pytest.mark.parametrize(
    "tables",
    [
        PYPROJECT + "[tool.uv.sources]\nweb = { index = 'own' }\n"
        "[[tool.uv.index]]\nname = 'own'\nurl = 'URL'\nexplicit = true",
        POETRY + "[[tool.poetry.source]]\nname = 'own'\nurl = 'URL'",
    ],
    ids=["uv", "poetry"],
)
def test_a_projects_own_index(build, tables):
    with PythonIndex() as private:
        private.add("web", "2.0.0.1")
        source = {"pyproject.toml": tables.replace("URL", private.url)}
        assert installed(build(source)) == {"web": "2.0.0.1"}


def test_a_private_authority(build, tmp_path):
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    for options in (
        "-subj /CN=ca -keyout ca.key -out ca.pem",
        "-subj /CN=index -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca.key"
        " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ):
        subprocess.run(f"{new} {options}".split(), cwd=tmp_path, check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
    source = {"pyproject.toml": PYPROJECT}
    with PythonIndex(tls) as index:
        url = stock(index).url
        assert build(source, PIP_INDEX_URL=url).status != 0
        assert installed(build(source, PIP_INDEX_URL=url, PIP_CERT=tmp_path / "ca.pem")) == NEWEST
        assert installed(build(source, PIP_INDEX_URL=url, PIP_TRUSTED_HOST="127.0.0.1")) == NEWEST


def test_a_setting_that_only_pip_has_still_works(build, pypi):
    pypi.add("new", "1.0", "Requires-Python: >=3.99\n")
    result = build({"requirements.txt": "new"}, PIP_IGNORE_REQUIRES_PYTHON="1")
    assert "uv has nothing like pip's --ignore-requires-python, so pip takes over" in result.log
    assert "new.py" in result.files


def test_commands_work_after_a_move_and_the_users_files_win(build, pypi, tmp_path):
    files = {
        "tool.py": "def main(): print('tool')",
        "ABOUT/entry_points.txt": "[console_scripts]\ntool = tool:main\nmine = tool:main",
        **dict.fromkeys(["main.py", "utils/__init__.py", "app/extra.py", "space/theirs.py"], "1"),
    }
    pypi.add("tool", "1.0", files=files)
    own = dict.fromkeys(["bin/mine", "main.py", "utils.py", "app/__init__.py", "space/a.py"], b"2")
    result = build(own | {"requirements.txt": "tool"})
    result = result._replace(result=result.result.rename(tmp_path / "moved"))
    assert own.items() <= result.files.items()
    assert result.files.keys() & files.keys() == {"tool.py", "main.py", "space/theirs.py"}
    assert result.files["bin/tool"].startswith(b"#!/usr/bin/env python3\n")
    assert run(result, "bin/tool") == "tool\n"


@pytest.mark.parametrize(
    "pyproject", [PYPROJECT + "[project.scripts]", POETRY + "[tool.poetry.scripts]"], ids=len
)
def test_the_project_has_its_metadata_and_commands_but_no_second_copy(build, pyproject):
    code = "from importlib.metadata import version\ndef main(): print(version('shop'))"
    tables = f"{pyproject}\nshop = 'shop:main'\n[build-system]\nrequires = ['absent']"
    result = build({"pyproject.toml": tables, "src/shop/__init__.py": code})
    assert run(result, "bin/shop") == "1.2\n"
    assert not (result.result / "shop").exists()


def test_a_workspace_member_is_copied_although_it_asks_for_a_newer_python(build):
    newer = 'requires-python = ">=3.13"\n'
    member = BACKEND | wheel("part", {"part.py": ""})
    member["pyproject.toml"] = f'[project]\nname = "part"\nversion = "0.1"\n{newer}{BUILD_SYSTEM}'
    source = {f"libs/part/{name}": content for name, content in member.items()}
    source["pyproject.toml"] = (
        f"{PROJECT}{newer}dependencies = ['part']\n"
        "[tool.uv]\nsources.part.workspace = true\nworkspace.members = ['libs/*']"
    )
    files = build(source).files
    assert "part.py" in files
    assert files["libs/part/pyproject.toml"] == member["pyproject.toml"].encode()


def test_what_a_backend_adds_joins_the_projects_package(build, tmp_path):
    about = "Requires-Dist: web\nProvides-Extra: all\nRequires-Dist: lint; extra == 'all'\n"
    source = BACKEND | {"pyproject.toml": BUILD_SYSTEM, "src/shop/__init__.py": ""}
    source["requirements.txt"] = "-e .[all]"
    for text in ("first", "second"):
        built = wheel("shop", {"shop/__init__.py": "", "shop/made.py": text}, metadata=about)
        result = build(source | built, BUILD_CACHE=tmp_path / "cache")
        assert installed(result) == NEWEST | {"lint": "1.0"}
        assert result.files["src/shop/made.py"] == text.encode()
        assert not (result.result / "shop").exists()


@pytest.mark.parametrize(
    "manifest",
    [
        {"setup.py": "import setuptools\nsetuptools.setup(name='shop', install_requires=['web'])"},
        {"setup.cfg": "[metadata]\nname = shop\n[options]\ninstall_requires = web"},
    ],
    ids=" ".join,
)
def test_setuptools_projects(build, pypi, tmp_path, manifest):
    # The index has no setuptools, but Debian's pip comes with it.
    variables = {"UV_NO_BUILD_ISOLATION": "1", "BUILD_CACHE": tmp_path / "cache"}
    source = manifest | {"src/shop/__init__.py": ""}
    assert installed(build(source, **variables)) == NEWEST
    pypi.requests.clear()
    result = build(source | {"src/shop/new.py": ""}, **variables)
    assert (installed(result), pypi.requests) == (NEWEST, [])
    assert not (result.result / "shop").exists()


@pytest.mark.parametrize("lock", LOCKS)
def test_an_edit_uses_no_network_and_gives_the_files_of_a_fresh_build(build, pypi, tmp_path, lock):
    source, cache = locks(pypi)[lock] | {"kept.py": "a = 1", "main.py": ""}, tmp_path / "cache"
    build(source, BUILD_CACHE=cache)
    source["main.py"] = "edited = True"
    fresh = build(source)
    pypi.requests.clear()
    moved = shutil.move(cache, tmp_path / "moved")
    assert build(source, BUILD_CACHE=moved).files == fresh.files
    assert pypi.requests == []


def test_the_cache_follows_includes_local_packages_and_settings(build, tmp_path):
    source = {"requirements.txt": "-r more.txt\n./own-0.1-py3-none-any.whl", "more.txt": "core"}

    def rebuild(changes, **variables):
        source.update(changes)
        return build(source, BUILD_CACHE=tmp_path / "cache", **variables)

    rebuild(wheel("own", {"own.py": "1"}))
    assert rebuild(wheel("own", {"own.py": "2"})).files["own.py"] == b"2"
    assert installed(rebuild({"more.txt": "web"})) == NEWEST | {"own": "0.1"}
    assert installed(rebuild({}, PIP_NO_DEPS="1")) == {"web": "2.0", "own": "0.1"}
