"""Figures, their targets, and the Markdown that presents them."""

import math
import operator
import os
import platform
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Literal

COMPARISONS = {"≥": operator.ge, "≤": operator.le, "<": operator.lt}


def median_interval(samples: Sequence[float]) -> tuple[float, float] | None:
    """Holds the true median with 95% confidence, whatever the distribution. None for too few."""
    ordered, count = sorted(samples), len(samples)
    interval, chance_below = None, 0.0
    for rank in range(count // 2):
        chance_below += math.comb(count, rank) / 2**count
        if chance_below <= 0.025:
            interval = ordered[rank], ordered[-1 - rank]
    return interval


@dataclass(frozen=True)
class Target:
    relation: Literal["≥", "≤", "<"]
    bound: float

    def allows(self, figure: float) -> bool:
        return bool(COMPARISONS[self.relation](figure, self.bound))


@dataclass(frozen=True)
class Row:
    """One line of the table. Its figure is the median of the samples."""

    measure: str
    samples: Sequence[float]
    target: Target | None = None
    unit: str = ""
    errors: int = 0
    detail: str = ""

    @property
    def met(self) -> bool:
        return not self.errors and (self.target is None or self.target.allows(median(self.samples)))

    def cells(self) -> list[str]:
        figure = interval = spread = target = result = ""
        if self.samples:
            figure = f"{median(self.samples):.3g} {self.unit}"
        if ends := median_interval(self.samples):
            interval = f"{ends[0]:.3g} to {ends[1]:.3g}"
        if len(self.samples) > 1:
            spread = f"{min(self.samples):.3g} to {max(self.samples):.3g} (n={len(self.samples)})"
        if self.target:
            target = f"{self.target.relation} {self.target.bound:g} {self.unit}"
            result = "met"
        if not self.met:
            result = "**missed**"
        errors = str(self.errors)
        return [self.measure, figure, interval, spread, target, errors, result, self.detail]


def table(rows: Sequence[Row]) -> str:
    heading = [
        "Measure",
        "Median",
        "95% interval",
        "Spread",
        "Target",
        "Errors",
        "Result",
        "Detail",
    ]
    lines = [heading, ["---"] * len(heading), *(row.cells() for row in rows)]
    return "\n".join(f"| {' | '.join(cell.strip() for cell in line)} |" for line in lines)


def hardware() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return (
        f"Hardware: {model[1] if model else platform.machine()}, "
        f"{len(os.sched_getaffinity(0))} cores, {memory / 2**30:.0f} GiB; "
        f"{platform.freedesktop_os_release()['PRETTY_NAME']}, Linux {platform.release()}."
    )
