"""Troupe's counters and workflows, which do what the peers' handlers in peers/ do."""

import math

from bench.deployment import add_function
from bench.languages import NODEJS, PYTHON, Language
from bench.stored_calls import WORK
from bench.trial import Trial
from harness.node import Node

CLIENTS = 32
KINDS_OF_WORK = {"empty": "is empty", "compute": "computes for 1 ms", "wait": "waits 10 ms"}

_PYTHON_WORK = """
import time
from troupe import actor, workflow

def empty():
    pass

def compute():
    end = time.thread_time() + 0.001
    while time.thread_time() < end:
        pass

def wait():
    time.sleep(0.01)
"""
_PYTHON_COUNTER = """
def main():
    count = actor.state.get("count", 0) + 1
    work()
    actor.state["count"] = count
    return str(count)
"""
_PYTHON_STEPS = """
def add_one(total):
    work()
    return total + 1

def main():
    total = 0
    for name in ("first", "second", "third"):
        total = workflow.step(name, lambda: add_one(total))
    return total
"""
_NODEJS_COUNTER = """
module.exports = async () => {
  const count = (await actor.state.get("count", 0)) + 1;
  await work();
  actor.state.set("count", count);
  return { status: 200, body: String(count) };
};
"""
_NODEJS_STEPS = """
module.exports = async () => {
  let total = 0;
  for (const name of ["first", "second", "third"]) {
    total = await workflow.step(name, async () => {
      await work();
      return total + 1;
    });
  }
  return total;
};
"""


def rounds_of(trial: Trial, work: str) -> int:
    """Fewer than other measures take, since these have many contenders."""
    return math.ceil(trial.rounds / (3 if work == "empty" else 12))


def function_name(language: Language, work: str) -> str:
    return f"{language.runtime}-{work}"


def add_counter(node: Node, language: Language, work: str) -> str:
    """Returns its path, to which a key is to be added."""
    code = {PYTHON: _PYTHON_COUNTER, NODEJS: _NODEJS_COUNTER}[language]
    return _add(node, language, work, code, keyed={"from": "query:key"}) + "?key="


def add_steps(node: Node, language: Language, work: str) -> str:
    """Returns the path of a workflow whose three steps count to 3."""
    code = {PYTHON: _PYTHON_STEPS, NODEJS: _NODEJS_STEPS}[language]
    return _add(node, language, work, code, handler="workflow")


def _add(node: Node, language: Language, work: str, code: str, **settings: object) -> str:
    if language == PYTHON:
        prelude = f"{_PYTHON_WORK}\nwork = {work}\n"
    else:
        prelude = f"{WORK.read_text()}\nconst work = WORK.{work};\n"
        prelude += 'const { actor, workflow } = require("troupe");\n'
    name = function_name(language, work)
    return add_function(node, name, language.runtime, prelude + code, **settings)
