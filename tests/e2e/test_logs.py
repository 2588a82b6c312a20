"""What a function prints can be read through the API and the CLI."""

import sqlite3
from contextlib import closing
from datetime import datetime

import pytest

from harness import admin, resources
from harness.past import HOUR, backdate_line, log, say, stopped, stored_texts, texts
from harness.waiting import PATIENCE, eventually, settles
from test_disk_faults import cramped, disk  # noqa: F401 - These are fixtures.

MEBIBYTE = 2**20
FLOOD = """
import flask
def main():
    lines = range(int(flask.request.args["lines"]))
    print("\\n".join(f"{number:06} {'x' * 9993}" for number in lines))
    return ""
"""


def pages_bytes(database):
    """The file's size once its journal is written back."""
    with closing(sqlite3.connect(database)) as file:
        [(size,)] = file.execute(
            "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        )
    return size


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


@pytest.mark.cluster
def test_a_log_holds_only_its_own_function_and_outlives_the_worker(space, hello):
    say(hello, "last words")
    say(space.deploy("neighbour"), "something else")

    hello.call(do="die")
    settles(hello.workers, [])

    assert "last words" in texts(hello)
    assert "something else" not in texts(hello)


@pytest.mark.sanitize
def test_a_function_that_prints_a_lot_is_not_held_up(hello):
    for _ in range(10):
        hello.call(do="say", text="x" * 50_000).ok()

    say(hello, "done")

    assert log(hello, tail=1)[0]["text"] == "done"


@pytest.mark.local("a cluster's nodes keep logs in memory")
def test_a_log_survives_a_restart_until_it_is_too_old(own_space):
    space = own_space("--max-log-age", "48h")
    node, function = space.installation, space.deploy()
    say(function, "too old", "requestId=a old", '{"level": "error"}')
    *_, newest = log(function)

    with stopped(node):
        backdate_line(node, "too old", 49 * HOUR)
        backdate_line(node, "old", 47 * HOUR)
    say(function, "new")

    assert texts(function) == ["old", newest["text"], "new"]
    assert texts(function, requestId="a") == ["old"]
    assert log(function, level="error") == [newest]
    assert cli_lines(space, "--since", "46h") == [newest["text"], "new"]
    eventually(lambda: "too old" not in stored_texts(node), "the old line to leave the disk")


@pytest.mark.sanitize
@pytest.mark.local("it needs flags, and the data folder")
def test_a_flood_keeps_to_the_size_limit_and_spares_its_neighbours(own_space):
    space = own_space("--max-log-bytes", MEBIBYTE)
    node, quiet = space.installation, space.deploy("quiet")
    say(quiet, "the only line")
    noisy = space.deploy(code=FLOOD, env="python")

    noisy.call(lines=800).ok()

    settles(lambda: [text[:6] for text in texts(noisy, tail=1)], ["000799"])
    eventually(lambda: len("".join(stored_texts(node))) < MEBIBYTE, "the oldest lines to go")
    numbers = [int(text[:6]) for text in texts(noisy)]
    assert len(numbers) > 50
    assert numbers == list(range(numbers[0], 800))
    assert texts(quiet) == ["the only line"]
    database = node.data_dir / "logs.db"
    eventually(lambda: pages_bytes(database) < 1.1 * MEBIBYTE, "the file to shrink")


@pytest.mark.local("it needs the data folder")
def test_a_store_that_takes_no_line_holds_up_no_call_and_the_log_tells_of_the_loss(own_space):
    space = own_space()
    node, noisy = space.installation, space.deploy(code=FLOOD, env="python")
    noisy.call(lines=1).ok()
    eventually(lambda: texts(noisy), "the first line")

    with closing(sqlite3.connect(node.data_dir / "logs.db", timeout=PATIENCE)) as other:
        other.execute("BEGIN IMMEDIATE")
        # More than the node holds back, and far more than a pipe does.
        noisy.call(lines=4000).ok()

    def lines_stored_or_missed():
        notes = texts(noisy, grep=r"^troupe: \d+ lines were dropped")
        missed = sum(int(note.split()[1]) for note in notes)
        return missed and missed + len(texts(noisy, grep=r"^\d{6} "))

    noisy.call(lines=1).ok()
    settles(lines_stored_or_missed, 4002)


@pytest.mark.local("Kubernetes bounds what is read of a pod's output")
def test_a_tail_of_several_megabytes_is_whole_and_in_order(space):
    noisy = space.deploy(code=FLOOD, env="python")

    noisy.call(lines=300).ok()

    settles(lambda: [int(text[:6]) for text in texts(noisy, tail=250)], list(range(50, 300)))


@pytest.mark.local("it needs a disk of its own")
def test_a_flood_leaves_room_on_a_small_disk(cramped):  # noqa: F811
    node, noisy = cramped.installation, cramped.deploy(code=FLOOD, env="python")

    # Twice what the disk holds.
    for _ in range(4):
        noisy.call(lines=400).ok()

    def is_logging():
        noisy.call(lines=1).ok()
        return [text[:6] for text in texts(noisy, tail=1)] == ["000000"]

    eventually(is_logging, "a new line")
    settles(lambda: admin.view(node.api, "overview")["problems"], [])
    cramped.deploy("later").call().ok()


@pytest.mark.sanitize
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
    said = [f"line {number}" for number in range(30)]
    say(hello, *said)

    assert cli_lines(space) == said[-20:]
    assert cli_lines(space, "--recordcount", 2) == said[-2:]
    assert cli_lines(space, "--recordcount", 2, "--reverse") == said[:-3:-1]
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
    said = [f"line {number}" for number in range(200)]

    arguments = ["fn", "logs", "--name", "hello", "-f", "-n", space.namespace]
    with installation.running_cli(*arguments) as follower:
        lines = (line.rstrip("\n") for line in follower.stdout if not line.startswith("troupe:"))
        assert next(lines) == "last words"
        for text in said:
            hello.call(do="say", text=text).ok()

        assert [next(lines) for _ in said] == said


@pytest.mark.sanitize
def test_a_followed_log_goes_on_with_a_function_that_is_made_again(space, hello):
    hello.call(do="say", text="first life").ok()

    with space.api.stream(f"/admin/logs/{hello.qualified_name}?follow=true") as lines:
        assert any("first life" in line["text"] for line in lines)
        space.functions.delete("hello")
        space.functions.create(resources.function("hello"))
        hello.call(do="say", text="second life").ok()

        assert any("second life" in line["text"] for line in lines)
