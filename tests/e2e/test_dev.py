"""`troupe dev`."""

import pytest

from harness import binary
from harness.package_index import PackageIndex
from harness.projects import Dev, flask_app, write_files
from harness.traffic import Traffic
from harness.waiting import eventually, settles

pytestmark = pytest.mark.local("it starts a node of its own")


@pytest.fixture
def shop(tmp_path):
    return write_files(tmp_path / "shop", {"app.py": flask_app("'1'")})


def save_by_rename(file, text):
    draft = file.with_name(f"{file.name}~")
    draft.write_text(text)
    draft.rename(file)


@pytest.mark.sanitize
def test_a_save_fails_no_call_and_bad_code_leaves_the_old_serving(shop):
    with Dev(shop) as dev, Traffic(dev, clients=2) as traffic:
        for edition in "23":
            save_by_rename(shop / "app.py", flask_app(repr(edition)))
            settles(lambda: dev.call().text, edition)

        (shop / "app.py").write_text(flask_app("'4' +"))
        dev.await_output(r"app\.py:7: SyntaxError")
        assert {one.text for one in traffic.sample()} == {"3"}

        write_files(shop, {"new/word.py": "WORD = '5'"})
        (shop / "app.py").write_text("from new.word import WORD\n" + flask_app("WORD"))
        settles(lambda: dev.call().text, "5")
        (shop / "new/word.py").write_text("WORD = '6'")
        settles(lambda: dev.call().text, "6")


def test_it_reads_dot_env_and_prints_logs_and_errors(shop):
    answer = "print('asked for', rest) or os.environ[rest]"
    project = "host: a.example\nfunctions: {a: {routes: [/], secrets: [db], environment: mine}}"
    local = "export COLOUR='green $$'"
    write_files(shop, {"app.py": flask_app(answer), ".env": local, "troupe.yaml": project})

    with Dev(shop) as dev:
        assert dev.call("/COLOUR").text == "green $$"
        assert dev.call("/SIZE").status == 500
        dev.await_output(r"asked for COLOUR(?s:.*)KeyError: 'SIZE'")

        (shop / ".env").write_text("SIZE=9")

        settles(lambda: dev.call("/SIZE").text, "9")


@pytest.mark.extended
def test_a_keys_state_outlasts_a_reload_and_the_removal_of_its_function(shop):
    def counter(step):
        count = f"actor.state.update(n=actor.state.get('n', 0) + {step}) or str(actor.state['n'])"
        return "from troupe import actor\n" + flask_app(f"'{step}' if rest else ({count})")

    project = "functions: {%s: {routes: [/], keyFrom: 'query:key'}}"
    write_files(shop, {"app.py": counter(1), "troupe.yaml": project % "cart"})

    with Dev(shop) as dev:
        assert dev.call("/?key=a").text == "1"
        save_by_rename(shop / "app.py", counter(10))
        settles(lambda: dev.call("/step?key=a").text, "10")
        assert dev.call("/?key=a").text == "11"

        save_by_rename(shop / "troupe.yaml", project % "basket")
        dev.await_output("basket serves at")
        assert dev.call("/?key=a").text == "10"


def test_an_edit_builds_nothing_and_a_deleted_file_is_gone(shop):
    code = "import inflection, extra\n" + flask_app("inflection.pluralize(extra.WORD)")
    files = {"app.py": code, "extra.py": "WORD = 'actor'", "requirements.txt": "inflection"}
    write_files(shop, files)

    with PackageIndex() as index, Dev(shop, PIP_INDEX_URL=index.variables["PIP_INDEX_URL"]) as dev:
        assert dev.call().text == "actors"
        (shop / "extra.py").write_text("WORD = 'troupe'")
        settles(lambda: dev.call().text, "troupes")
        (shop / "extra.py").unlink()
        dev.await_output("No module named 'extra'")

        assert dev.output().count("' built") == 1


def test_an_app_reaches_its_newest_code_by_its_own_name(shop):
    def app(edition):
        answer = f"troupe.call('shop', path='/inner').text if rest == 'outer' else '{edition}'"
        return "import troupe\n" + flask_app(answer)

    (shop / "app.py").write_text(app(1))

    with Dev(shop) as dev:
        settles(lambda: dev.call("/outer").text, "1")
        save_by_rename(shop / "app.py", app(2))

        settles(lambda: dev.call("/outer").text, "2")


def test_it_waits_for_a_first_good_save(shop):
    (shop / "app.py").unlink()

    with Dev(shop) as dev:
        dev.await_output("there is no app")
        (shop / "index.html").write_text("home")

        assert dev.call().text == "home"


def test_its_node_ends_with_it_and_no_second_one_starts(shop):
    def is_refused():
        try:
            dev.call()
        except ConnectionError:
            return True
        return False

    with Dev(shop) as dev:
        dev.call().ok()
        assert "already runs" in binary.run(["dev", shop], dev.settings, status=1).stderr

        dev.process.kill()
        dev.process.wait()

        eventually(is_refused, "the node to end")
