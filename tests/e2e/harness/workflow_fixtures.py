"""A pytest plug-in with workflows in each language. It needs `harness.ledger_fixtures` too."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack

import pytest

from harness.node import Node
from harness.space import Space
from harness.witness import Witness
from harness.workflows import SOURCES, Order, StartedRun, Workflow


@pytest.fixture(params=SOURCES)
def language(request: pytest.FixtureRequest) -> str:
    return str(request.param)


@pytest.fixture(scope="module")
def shared_workflows() -> Iterator[dict[tuple[str, str], Workflow]]:
    """By back end and language."""
    workflows: dict[tuple[str, str], Workflow] = {}
    yield workflows
    for workflow in workflows.values():
        _erase(workflow)
        workflow.space.clear()


@pytest.fixture
def flows(
    node: Node, backend: str, language: str, shared_workflows: dict[tuple[str, str], Workflow]
) -> Workflow:
    """A file's tests share it, since starting a worker costs more than all else that they do."""
    if (backend, language) not in shared_workflows:
        shared_workflows[backend, language] = Workflow(Space(node), language).deploy()
    return shared_workflows[backend, language]


@pytest.fixture
def new_workflow(space: Space, backend: str, language: str) -> Iterator[Callable[..., Workflow]]:
    """Deploys one in `space`."""
    with ExitStack() as cleanup:

        def make(name: str = "orders", **spec: object) -> Workflow:
            workflow = Workflow(space, language, name).deploy(**spec)
            cleanup.callback(_erase, workflow)
            return workflow

        yield make


@pytest.fixture
def start(witness: Witness) -> Callable[..., StartedRun]:
    def run(
        workflow: Workflow, flow: str, hold: Iterable[str] = (), **details: object
    ) -> StartedRun:
        return StartedRun(workflow, Order(witness, flow, hold, **details))

    return run


def _erase(workflow: Workflow) -> None:
    """A shared node would keep its runs after it has gone."""
    if workflow.name in workflow.space.functions.names():
        workflow.space.cli("fn", "delete", "--name", workflow.name, "--delete-state")
