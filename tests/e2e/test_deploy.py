"""`troupe deploy`, `destroy` and `init`, for projects with and without a `troupe.yaml`."""

import json

import jsonschema
import pytest
import yaml

from harness import binary, inventory, resources
from harness.projects import flask_app, write_files

FASTAPI = "from fastapi import FastAPI\napp = FastAPI()\n"
EXPRESS = "const app = require('express')();\napp.listen(3000);\n"
# Not as gofmt would write it.
GO_MAIN = 'package main\nfunc main(){ http.ListenAndServe(":8080", nil) }\n'
DJANGO = {
    "manage.py": "",
    "site/wsgi.py": "application = get_wsgi_application()",
    "site/asgi.py": "application = get_asgi_application()",
}
PROJECT = """\
variables: {{COLOUR: green, VERSION: 1.10}}
functions:
  api:
    path: api
    routes: [{prefix}/api]
  site:
    path: site
    routes: [{prefix}/]
  tidy:
    path: api
    entry: tidy.main
    timers: ["@every 1h"]
    routes: [{{url: {prefix}/tidy, methods: [POST]}}]
stages:
  staging:
    namespace: {staging}
    host: staging.example
    variables: {{COLOUR: red}}
"""


def package_json(**scripts):
    return json.dumps({"scripts": scripts})


@pytest.fixture
def shop(tmp_path):
    return write_files(tmp_path / "My_Shop", {})


@pytest.fixture
def deploy(space, shop):
    """Gives pods no pool, since each would cost time."""
    space.environments.create(resources.environment("python"))
    return lambda *flags, status=0: space.cli("deploy", shop, *flags, status=status)


@pytest.mark.local("only the CLI has a part in this")
@pytest.mark.parametrize(
    ("files", "found"),
    [
        (
            {"main.py": FASTAPI + "admin = FastAPI()", "tests/a.py": FASTAPI},
            "Python, asgi main:app",
        ),
        ({"src/shop/api.py": "web: Flask = flask.Flask('a')"}, "Python, wsgi shop.api:web"),
        ({"shop/__init__.py": "def create_app():\n a = Flask('a')"}, "wsgi shop:create_app()"),
        ({"main.py": FASTAPI + "handler = Mangum(app)"}, "asgi main:app"),
        (
            DJANGO | {"package.json": package_json(build="tailwindcss")},
            "wsgi site.wsgi:application",
        ),
        (DJANGO | {"site/asgi.py": "application = ProtocolTypeRouter({})"}, "asgi site.asgi:"),
        ({"job.py": "def run(event: dict, context): ..."}, "lambda job:run"),
        ({"main.py": "@functions_framework.http\ndef hi(req): ..."}, "flask-request main:hi"),
        ({"hello.py": "def main():\n return 'hi'"}, "fission hello.main"),
        ({"main.py": "\ufeff" + FASTAPI.replace("\n", "\r\n")}, "asgi main:app"),
        ({"server.js": EXPRESS, "public/index.html": ""}, "Node.js, node-http server.js"),
        ({"package.json": package_json(start="node ./bin/www")}, "node-http bin/www"),
        ({"package.json": package_json(start="next start")}, "server next start"),
        ({"src/index.ts": "const app = new Hono()\nexport default app"}, "fetch src/index.ts"),
        ({"a.mjs": "export default {\n async fetch(r) {} }"}, "fetch a.mjs"),
        ({"index.js": "exports.handler = async (event) => 1"}, "lambda index.js:handler"),
        ({"index.js": "exports.hi = (req, res) => 1"}, "node-http index.js:hi"),
        ({"index.js": "module.exports = async function (context) {}"}, "fission index"),
        ({"index.html": "", "package.json": package_json(build="vite build")}, "static dist"),
        ({"go.mod": "", "cmd/web/main.go": GO_MAIN}, "Go, server ./server"),
        ({"a.go": "package main\nfunc Hi(w http.ResponseWriter, r *R) {}"}, "Go, fission Hi"),
        ({"Procfile": "web: gunicorn a:b\r\n", "main.py": FASTAPI}, "Python, server gunicorn a:b"),
        ({"Procfile": "web: npm start", "package.json": package_json(start="node a")}, "http a"),
        ({"Procfile": "web: bin/shop -v", "go.mod": ""}, "Go, server ./server -v"),
        ({"index.html": "", "app.js": "export default function () {}"}, ": static ."),
        ({"public/index.html": ""}, ": static public"),
        ({"index.html": "", "hi.js": "module.exports = async (context) => 1"}, "fission hi"),
    ],
)
def test_the_entry_point_is_found_and_a_dry_run_changes_nothing(space, shop, files, found):
    write_files(shop, files)

    output = space.cli("deploy", shop, "--dry-run", "--prefix", space.path("")).stdout

    assert found in output.splitlines()[0]
    assert inventory.objects(space) == {}


@pytest.mark.local("only the CLI has a part in this")
@pytest.mark.parametrize(
    ("files", "advice"),
    [
        ({"main.py": FASTAPI, "app.py": FASTAPI}, ["--entrypoint 'main:app'", "'app:app'"]),
        ({"a/main.go": GO_MAIN, "b/main.go": GO_MAIN}, ["--entrypoint './a'", "'./b'"]),
        ({"index.html": "", "serve.py": "password = 1"}, ["--entrypoint", "--run"]),
        ({"package.json": "{\n,}"}, ["package.json", "line 2"]),
        ({"index.html": "", "tls/server.key": ""}, ["would publish tls/server.key"]),
        ({"index.html": "", "shop.sqlite": ""}, ["would publish shop.sqlite"]),
        ({}, ["there is no app"]),
    ],
)
def test_where_the_files_do_not_tell_nothing_is_guessed(space, shop, files, advice):
    refusal = space.cli("deploy", write_files(shop, files), status=1).stderr

    assert [part for part in advice if part not in refusal] == []


@pytest.mark.cluster
def test_a_deploy_ends_with_a_url_and_the_next_changes_only_what_changed(space, shop, deploy):
    listing = "[request.script_root, os.environ['COLOUR'], *sorted(os.listdir())]"
    clutter = {".env": "KEY=secret", "node_modules/a.js": "", "other.py": FASTAPI}
    write_files(shop, {"app.py": flask_app(listing), "main.py": FASTAPI, **clutter})
    prefix = space.path("/shop")

    first = deploy("--entrypoint", "app:app", "--prefix", prefix, "-e", "COLOUR=green")

    assert first.stdout.endswith(f"{prefix}\n")
    assert ".env is only for 'troupe dev'" in first.stderr
    assert space.get("/shop/a").json() == [prefix, "green", "app.py", "main.py", "other.py"]
    assert "Everything up to date." in deploy().stdout

    write_files(shop, {"app.py": flask_app("os.environ['COLOUR'] + ' again'")})
    changes = [line for line in deploy().stdout.splitlines() if line[0].isdigit()]

    assert changes == ["1 package updated: my-shop"]
    assert space.get("/shop").text == "green again"


@pytest.mark.local("a cluster's URL is that of a Service")
def test_the_environment_is_made_and_goes_with_the_last_project_that_uses_it(space, shop):
    write_files(shop, {"app.py": flask_app("'hello'")})
    space.deploy()
    before = inventory.objects(space).keys()
    for name in ("one", "two"):
        output = space.cli(
            "deploy", shop, "--name", name, "--prefix", space.path(f"/{name}")
        ).stdout
        assert output.endswith(
            f"{name} serves at {space.installation.url}{space.path('/' + name)}\n"
        )

    space.cli("destroy", shop, "--name", "one")
    assert [space.get(path).status for path in ("/one", "/two")] == [404, 200]
    space.cli("destroy", shop, "--name", "two")

    assert inventory.objects(space).keys() == before


def test_code_that_cannot_load_fails_the_deploy_with_its_file_and_line(space, shop, deploy):
    write_files(shop, {"app.py": "import tools\n" + flask_app("''"), "tools.py": "\nimport absent"})

    failed = deploy("--prefix", space.path(""), status=1)

    assert "tools.py:2: ModuleNotFoundError" in failed.stderr
    assert "serves at" not in failed.stdout


def test_a_deploy_takes_over_nothing_of_others(space, shop, deploy):
    space.deploy("my-shop")
    write_files(shop, {"index.html": ""})

    assert "already exists" in deploy(status=1).stderr
    taken = deploy("--name", "other", "--prefix", space.path("/fn/my-shop"), status=1).stderr

    assert "already has this host, path and method" in taken
    assert space.functions.names() == ["my-shop"]


def test_a_folder_of_the_same_name_is_another_project_unless_it_is_a_clone(space, tmp_path):
    def site(parent, remote):
        config = f'[remote "origin"]\n\turl = {remote}\n'
        return write_files(tmp_path / parent, {".git/config": config, "dist/index.html": parent})

    space.cli("deploy", site("a", "git@example:team/a.git") / "dist", "--prefix", space.path(""))
    other = site("b", "git@example:team/b.git") / "dist"

    for command in ("deploy", "destroy"):
        assert "was deployed from team/a:dist" in space.cli(command, other, status=1).stderr
    space.cli("deploy", site("clone", "https://user:key@example/team/a") / "dist")
    assert space.get("/").text == "clone"


def test_a_function_has_the_projects_secrets_and_its_own(space, shop, deploy):
    space.secrets.create(resources.secret("all", A="a"))
    space.secrets.create(resources.secret("own", B="b"))
    project = f"secrets: [all]\nfunctions: {{api: {{secrets: [own], routes: [{space.path('')}]}}}}"
    app = flask_app("os.environ['A'] + os.environ['B']")
    write_files(shop, {"troupe.yaml": project, "app.py": app})

    deploy()

    assert space.get("/").text == "ab"


def test_one_file_gives_several_functions_and_a_stage(space, new_space, shop, deploy):
    staging = new_space()
    project = PROJECT.format(prefix=space.path(""), staging=staging.namespace)
    files = {
        "troupe.yaml": project,
        "api/app.py": flask_app("os.environ['COLOUR'] + os.environ['VERSION']"),
        "api/tidy.py": "def main():\n    return 'tidied'",
        "site/index.html": "home",
    }
    write_files(shop, files)
    schema = json.loads((binary.REPOSITORY / "docs/troupe.schema.json").read_text())
    jsonschema.validate(yaml.safe_load(project), schema)

    deploy()
    space.installation.cli("deploy", shop, "--stage", "staging")

    assert [space.get(path).text for path in ("/api", "/")] == ["green1.10", "home"]
    assert space.get("/api", {"Host": "staging.example"}).text == "red1.10"
    assert space.installation.request("POST", space.path("/tidy")).text == "tidied"
    assert (len(space.packages.names()), len(space.timers.names())) == (2, 1)

    write_files(shop, {"troupe.yaml": project[: project.index("  tidy:")]})
    deploy()
    assert (space.functions.names(), space.timers.names()) == (["api", "site"], [])
    assert len(staging.functions.names()) == 3


@pytest.mark.local("only the CLI has a part in this")
@pytest.mark.parametrize(
    ("text", "flags", "complaint"),
    [
        ("functions:\n  a:\n    rotes: [/]", [], "troupe.yaml:3: functions.a.rotes: is unknown"),
        (
            "functions:\n  a:\n    routes: /",
            [],
            "troupe.yaml:3: functions.a.routes: must be a list",
        ),
        ("functions:\n  a: {handler: cgi}", [], "must be one of fission"),
        ("functions:\n  My_Api:", [], "troupe.yaml:2: functions.My_Api: must be at most"),
        ("functions:\n  a: {path: gone}", [], "troupe.yaml:2: functions.a: there is no folder"),
        ("functions:\n  a:\n    timers:\n    - often", [], "troupe.yaml:4: spec.cron"),
        ("functions:\n  a:\n    routes: [/a, {prefix: /a/b, url: /c}]", [], "either a url or"),
        ("functions:\n  a: {routes: [/a]}\n  b: {routes: [/a]}", [], "has the host, path and"),
        ("functions: {a: }\nstages: {b: , c: {namespace: b}}", [], "is another stage's too"),
        ("name: a", [], "functions: is required"),
        ("", [], "must hold one YAML document"),
        ("functions: {a: }\nstages: {live: }", ["--stage", "test"], "no stage 'test'; it has live"),
        ("functions: {a: }\nstages: {b: {functions: {c: }}}", [], "is not among"),
        ("functions: {a: }", ["--prefix", "/a"], "--prefix is for a project without"),
    ],
)
def test_a_mistake_in_the_file_is_named_with_its_line(space, shop, text, flags, complaint):
    write_files(shop, {"troupe.yaml": text, "index.html": ""})

    assert complaint in space.cli("deploy", shop, *flags, status=1).stderr
    assert inventory.objects(space) == {}


@pytest.mark.local("its route is /")
@pytest.mark.parametrize(
    "template", ["python", "node", "static", pytest.param("go", marks=pytest.mark.extended)]
)
def test_what_init_writes_can_be_deployed(own_space, tmp_path, template):
    space, folder = own_space(), tmp_path / "new"

    binary.run(["init", folder, "--template", template], {})
    space.cli("deploy", folder)

    assert "world" in space.installation.get("/").ok().text
    assert space.installation.get("/troupe.yaml").text != (folder / "troupe.yaml").read_text()
    assert "exists already" in binary.run(["init", folder], {}, status=1).stderr


def test_fn_create_needs_no_flag_for_what_can_only_be_an_app(space, shop, deploy):
    write_files(shop, {"app.py": flask_app("request.method"), "plain.py": "def main(): return 'a'"})
    create = ["fn", "create", "--name", "hello", "--env", "python", "--prefix", space.path("")]

    space.cli(*create, "--code", shop / "app.py", "--entrypoint", "app")
    assert space.installation.request("POST", space.path("/a")).ok().text == "POST"

    space.cli("fn", "update", "--name", "hello", "--code", shop / "plain.py", "--entry", "main")
    assert space.get("/").ok().text == "a"
