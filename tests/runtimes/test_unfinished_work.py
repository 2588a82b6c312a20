"""What a worker logs when it is stopped while the function's own work goes on."""

import pytest

from nodejs_apps import load
from runtime_process import PATIENCE_SECONDS, wait_until

STOPPED = "troupe: the worker was stopped while the function's own work still ran: "
WAITING = "troupe: the worker is stopping, and waits up to its grace period for the function's own"

MAILER = """import os, threading, time
def send(started):
    while started.set() or not os.path.exists(os.environ["TMPDIR"] + "/sent"): time.sleep(0.01)
def begin(**options):
    started = threading.Event()
    threading.Thread(target=send, args=[started], name="mailer", **options).start()
    started.wait()
    return "ok"
"""


def last_words(runtime):
    assert runtime.terminate() == 0
    return [line for line in runtime.log.splitlines() if line.startswith("troupe: ")]


def test_a_python_thread_is_named_with_its_line(python):
    python.load(f"{MAILER}def main(): return begin()", fileName="a.py").call()
    assert last_words(python) == [f"{STOPPED}thread 'mailer' at a.py:3"]


def test_a_python_task_is_named_with_its_line(python):
    code = """import asyncio
async def send(): await asyncio.sleep(600)
async def main():
    main.task = asyncio.create_task(send(), name="mailer")
    await asyncio.sleep(0)
    return "ok"
"""
    python.load(code, fileName="a.py").call()
    assert last_words(python) == [f"{STOPPED}task 'mailer' at a.py:2"]


def test_an_idle_pool_and_a_librarys_daemon_are_no_work(python):
    code = """import concurrent.futures, sys, threading
pool = concurrent.futures.ThreadPoolExecutor()
threading.Thread(target=threading.Event().wait, daemon=True).start()
def main():
    worker = pool.submit(threading.get_ident).result()
    while sys._current_frames()[worker].f_code.co_name != "_worker": pass
    return "ok"
"""
    assert python.load(code).call().text == "ok"
    assert last_words(python) == []


def test_an_app_says_which_thread_it_waits_for(python):
    code = f"{MAILER}def handler(event, context): return begin(daemon=False)"
    python.load(code, handler="lambda", fileName="a.py").call()
    python.process.terminate()
    wait_until(lambda: f"{WAITING} work: thread 'mailer' at a.py:3" in python.log)
    (python.tmp / "sent").touch()
    assert python.process.wait(PATIENCE_SECONDS) == 0
    assert STOPPED not in python.log


@pytest.mark.extended
def test_an_app_names_the_daemon_that_it_leaves(python):
    code = f"{MAILER}def handler(event, context): return begin(daemon=True)"
    python.load(code, handler="lambda", fileName="a.py").call()
    assert last_words(python) == [f"{STOPPED}thread 'mailer' at a.py:3"]


@pytest.mark.parametrize(
    ("handler", "code"),
    [
        ("", "module.exports = async () => (WORK, { status: 200 });"),
        pytest.param(
            "fetch",
            "export default { fetch: () => (WORK, new Response('')) };",
            marks=pytest.mark.extended,
        ),
    ],
)
@pytest.mark.parametrize(
    ("work", "words"),
    [
        ("setTimeout(() => {}, 6e5)", [f"{STOPPED}1 timer"]),
        ("setTimeout(() => {}, 6e5).unref()", []),
    ],
)
def test_nodejs_counts_what_would_keep_it_running(nodejs, handler, code, work, words):
    assert load(nodejs, code.replace("WORK", work), handler).call().status == 200
    assert last_words(nodejs) == words
