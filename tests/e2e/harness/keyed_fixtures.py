"""A pytest plug-in for tests of keyed functions."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack

import pytest

from harness.keyed import Keyed
from harness.ledger import change
from harness.space import Space

pytest_plugins = ["harness.ledger_fixtures"]


@pytest.fixture
def new_keyed(request: pytest.FixtureRequest) -> Iterator[Callable[..., Keyed]]:
    """Deploys one, by default in `space`."""
    # Set up after the nodes, to end before them: a node that stops waits for held calls.
    for name in {"new_node", "own_space", "own_ledger", "space"} & set(request.fixturenames):
        request.getfixturevalue(name)
    with ExitStack() as cleanup:

        def make(name: str = "counter", within: Space | None = None, **spec: object) -> Keyed:
            space = within or request.getfixturevalue("space")
            if not within:
                # A shared node would keep them after their function has gone.
                for action in ("/admin/dlq/purge", "/admin/stored-calls/cancel"):
                    cleanup.callback(change, space, action, function=name)
            keyed = cleanup.enter_context(Keyed(space, name))
            keyed.deploy(**spec)
            return keyed

        yield make


@pytest.fixture
def counter(space: Space, new_keyed: Callable[..., Keyed]) -> Keyed:
    return new_keyed()
