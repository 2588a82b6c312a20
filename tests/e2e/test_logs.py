"""What a function prints can be read through the API and the CLI."""

from datetime import datetime

import pytest

from harness import resources
from harness.waiting import eventually, settles


def log(function, tail=100):
    with function.space.api.stream(f"/admin/logs/{function.qualified_name}?tail={tail}") as lines:
        return list(lines)


def say(function, *texts, fd=1):
    """Returns once the lines have reached the log, which they do beside the answer."""
    function.call(do="say", text="\n".join(texts), fd=fd).ok()
    eventually(lambda: texts[-1] in [line["text"] for line in log(function)], "the log line")


def cli_lines(space, *flags):
    return space.cli("fn", "logs", "--name", "hello", *flags).stdout.splitlines()


def test_both_outputs_are_logged_with_their_time_and_worker(hello):
    say(hello, 'to "stdout"')
    say(hello, "to stderr", fd=2)

    lines = log(hello)

    assert [line["text"] for line in lines] == ['to "stdout"', "to stderr"]
    assert {line["worker"] for line in lines} == set(hello.workers())
    assert all(datetime.fromisoformat(line["time"]).tzinfo for line in lines)
    assert log(hello, tail=1) == lines[-1:]


def test_a_log_holds_only_its_own_function_and_outlives_the_worker(space, hello):
    say(hello, "last words")
    say(space.deploy("neighbour"), "something else")

    hello.call(do="die")
    settles(hello.workers, [])

    texts = [line["text"] for line in log(hello)]
    assert "last words" in texts
    assert "something else" not in texts


def test_a_function_that_prints_a_lot_is_not_held_up(hello):
    for _ in range(10):
        hello.call(do="say", text="x" * 50_000).ok()

    say(hello, "done")

    assert log(hello, tail=1)[0]["text"] == "done"


@pytest.mark.local("Kubernetes keeps a pod's output, and bounds what is read of it")
def test_a_log_keeps_its_newest_mebibyte_and_spares_its_neighbours(space, hello):
    quiet = space.deploy("quiet")
    say(quiet, "the only line")
    texts = [f"{number:04} {'x' * 9995}" for number in range(150)]

    for first in range(0, len(texts), 5):
        hello.call(do="say", text="\n".join(texts[first : first + 5])).ok()
    say(hello, "done")

    *kept, _ = (line["text"] for line in log(hello, tail=1000))
    assert 0.9 * 2**20 < len("".join(kept)) <= 2**20
    assert kept == texts[-len(kept) :]
    assert [line["text"] for line in log(quiet)] == ["the only line"]


@pytest.mark.local("Kubernetes splits a pod's lines in its own way")
def test_a_long_line_is_split_and_loses_nothing(hello):
    hello.call(do="say", text="x" * 40_000).ok()

    settles(lambda: [len(line["text"]) for line in log(hello)], [16384, 16384, 7232])


@pytest.mark.local("a second pod would add nothing")
def test_a_log_outlives_an_update_but_not_its_function(space, hello):
    say(hello, "old code")
    hello.replace_code(resources.puppet("2"))
    say(hello, "new code")
    old, new = log(hello)
    assert (old["text"], new["text"]) == ("old code", "new code")
    assert old["worker"] != new["worker"]

    space.functions.delete("hello")
    space.functions.create(resources.function("hello"))

    assert log(hello) == []


def test_the_cli_shows_the_last_lines(space, hello):
    texts = [f"line {number}" for number in range(30)]
    say(hello, *texts)

    assert cli_lines(space) == texts[-20:]
    assert cli_lines(space, "--recordcount", 2) == texts[-2:]
    assert cli_lines(space, "--recordcount", 2, "--reverse") == texts[:-3:-1]
    assert hello.workers()[0] in "".join(cli_lines(space, "--detail"))


@pytest.mark.parametrize(("command", "flag"), [("logs", "-f"), ("log", "--follow")])
def test_the_cli_follows_the_log_across_workers(installation, space, hello, command, flag):
    say(hello, "before")

    arguments = ["fn", command, "--name", "hello", flag, "-n", space.namespace]
    with installation.running_cli(*arguments) as follower:
        assert follower.stdout.readline() == "before\n"
        hello.call(do="die")
        hello.call(do="say", text="after").ok()

        assert "after\n" in iter(follower.stdout.readline, "")


@pytest.mark.local("a second pod would add nothing")
def test_following_begins_after_the_worker_is_gone_and_skips_no_line(installation, space, hello):
    say(hello, "last words")
    hello.call(do="die")
    settles(hello.workers, [])
    texts = [f"line {number}" for number in range(200)]

    arguments = ["fn", "logs", "--name", "hello", "-f", "-n", space.namespace]
    with installation.running_cli(*arguments) as follower:
        lines = (line.rstrip("\n") for line in follower.stdout if not line.startswith("troupe:"))
        assert next(lines) == "last words"
        for text in texts:
            hello.call(do="say", text=text).ok()

        assert [next(lines) for _ in texts] == texts
