"""Updates the lasting functions, and creates and deletes others."""

import itertools
import time

from harness import resources
from harness.api import RefusedError
from harness.space import Space
from soak.caller import Caller
from soak.ledger import KINDS, Ledger
from soak.programs import SOURCES, Program
from soak.run import NETWORK_ERRORS, Run

PASSING = "passing-"
KEPT_MAPS = 50
# Of each round of steps, all but two write config maps, which start no process.
ROUND = 30


class Author:
    def __init__(self, run: Run, space: Space, lasting: list[Program]) -> None:
        self._run = run
        self._space = space
        self._lasting = lasting
        self._ledger = Ledger(run, space)
        self._caller = Caller(run, space.installation.url, "author's calls")
        self._chance = run.chance("author")
        self._steps = itertools.count()
        self._audited = time.time()

    def deploy(self, program: Program, code: bytes = b"") -> None:
        self._put_code(program, code or program.source())
        # With one worker, an update or a kill costs one start.
        name = program.name
        self._ledger.put(
            resources.function(name, program.language, concurrency=1, requestsPerPod=4)
        )
        self._ledger.put(resources.trigger(name, name, relativeurl=program.path, methods=["POST"]))

    def step(self) -> None:
        began, number = time.time(), next(self._steps)
        try:
            # First, since a further write could hide a lost one.
            if self._run.was_disturbed(self._audited, began):
                self.audit()
                self._delete_passing()
            if number % ROUND == 0:
                self._update(self._chance.choice(self._lasting))
            elif number % ROUND == ROUND // 2:
                self._come_and_go(Program(f"{PASSING}{number}", self._chance.choice([*SOURCES])))
            else:
                self._rotate_maps(f"map-{number}")
        except (RefusedError, AssertionError, *NETWORK_ERRORS) as cause:
            self._run.failed("write", cause, began)

    def audit(self) -> None:
        began = time.time()
        self._ledger.audit()
        self._audited = began

    def _put_code(self, program: Program, code: bytes) -> None:
        if program.attempted % 2:
            archive = resources.stored(self._space.api.upload(code))
        else:
            archive = resources.literal(code)
        self._ledger.put(resources.package(program.name, program.language, deployment=archive))

    def _update(self, program: Program) -> None:
        program.attempted += 1
        self._put_code(program, program.source())
        program.acknowledged = program.attempted
        self._caller.call(program)
        self._run.count("updates")

    def _come_and_go(self, program: Program) -> None:
        self.deploy(program)
        self._caller.call(program)
        self._delete_passing()
        self._caller.call_deleted(program)
        self._run.count("functions created and deleted")

    def _delete_passing(self) -> None:
        for plural in KINDS:
            for name in self._ledger.names(plural):
                if name.startswith(PASSING):
                    self._ledger.delete(plural, name)

    def _rotate_maps(self, name: str) -> None:
        self._ledger.put(resources.config_map(name, value=name))
        for oldest in self._ledger.names("configmaps")[:-KEPT_MAPS]:
            self._ledger.delete("configmaps", oldest)
