"""The packages that a lock file pins, whichever tool wrote it."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from troupe_builder.commands import BuildError

from .plan import Plan
from .requirement import line_for, with_hashes


@dataclass
class Pin:
    name: str
    version: str = ""
    url: str = ""  # Set if the package does not come from an index.
    hashes: dict[str, str] = field(default_factory=dict)  # By the file's name or URL.

    def line(self, plan: Plan, extras: Iterable[str] = ()) -> str:
        line = line_for(self.name, self.url or f"=={self.version}", extras)
        # A lock for another Python has no hashes for the compiled wheels of this one.
        is_portable = self.url or any(file.endswith("-none-any.whl") for file in self.hashes)
        return with_hashes(
            line, self.hashes.values() if is_portable or not plan.unmet_python else ()
        )

    def satisfies(self, requirement: Requirement) -> bool:
        return not self.version or requirement.specifier.contains(self.version, prereleases=True)


def by_name(pins: Iterable[Pin]) -> dict[str, Pin]:
    """Of several pins for one package, the last."""
    return {canonicalize_name(pin.name): pin for pin in pins}


def check_current(
    lock: str, manifest: str, requirements: list[Requirement], pins: dict[str, Pin], command: str
) -> None:
    """Compares requirements, since a lock's hash of its manifest varies with the tool's age."""
    for requirement in requirements:
        pin = pins.get(canonicalize_name(requirement.name))
        if pin is None or not pin.satisfies(requirement):
            has = f"has {pin.version}" if pin else "lacks it"
            cause = f"{manifest} requires {requirement.name}{requirement.specifier}"
            raise out_of_date(lock, f"{cause}, but the lock {has}", command)


def out_of_date(lock: str, cause: str, command: str) -> BuildError:
    return BuildError(f"{lock} is out of date: {cause}. Run `{command}`")


def install_exactly(plan: Plan) -> Plan:
    """For a plan that lists every package. Only a lock for another Python may lack some."""
    plan.is_locked = True
    if not plan.unmet_python:
        plan.settings["no-deps"] = ["1"]
    return plan
