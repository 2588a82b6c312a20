"""Writes objects, and remembers what the node must therefore hold."""

from collections.abc import Iterator
from contextlib import contextmanager

from harness import resources
from harness.api import Object
from harness.inventory import collection
from harness.space import Space
from soak.run import Run

KINDS = ("httptriggers", "functions", "packages", "configmaps")
STAMP = "soak-write"


class Ledger:
    """Each write stamps its object with a number, in a label."""

    def __init__(self, run: Run, space: Space) -> None:
        self._run = run
        self._space = space
        self._writes = 0
        # None is absence. A write that was not answered leaves two possibilities.
        self._possible: dict[tuple[str, str], set[str | None]] = {}

    def names(self, plural: str) -> list[str]:
        """Oldest first."""
        return [name for kind, name in self._possible if kind == plural]

    def put(self, resource: Object) -> None:
        plural, name = resource["kind"].lower() + "s", resource["metadata"]["name"]
        objects = collection(self._space, plural)
        write = objects.replace if (plural, name) in self._possible else objects.create
        self._writes += 1
        with self._writing(plural, name, str(self._writes)):
            write(resources.labelled(resource, **{STAMP: str(self._writes)}))

    def delete(self, plural: str, name: str) -> None:
        with self._writing(plural, name, None):
            collection(self._space, plural).delete(name)
        del self._possible[plural, name]

    def audit(self) -> None:
        stored = {
            (plural, item["metadata"]["name"]): item["metadata"]["labels"][STAMP]
            for plural in KINDS
            for item in collection(self._space, plural).items()
        }
        for key in stored.keys() | self._possible.keys():
            found, possible = stored.get(key), self._possible.get(key, {None})
            if found not in possible:
                self._run.find(f"a lost write: {'/'.join(key)} has write {found}, not {possible}")
        self._possible = {key: {stored[key]} for key in self._possible if key in stored}
        self._run.count("audits of all objects")

    @contextmanager
    def _writing(self, plural: str, name: str, stamp: str | None) -> Iterator[None]:
        self._possible.setdefault((plural, name), {None}).add(stamp)
        yield
        self._possible[plural, name] = {stamp}
        self._run.count("acknowledged writes")
