"""Draws the table "Against peers" of docs/performance.md, so that its figures stand only there."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from math import log2
from pathlib import Path

DOCS = Path(__file__).resolve().parents[2] / "docs"
ROW = re.compile(r"^\| (.+?) \| ([\d.]+) \| ([\d.]+) to ([\d.]+) \| \**([≥≤]) ([\d.]+)", re.M)

WIDTH, LABELS, LINE, TOP = 920, 470, 26, 52
# The axis is logarithmic, and reaches this factor on either side of the peer.
REACH = 4


@dataclass(frozen=True)
class Measure:
    """Each figure is turned so that more is better."""

    title: str
    median: float
    worst: float
    best: float
    target: float


def measures(manual: str) -> Iterator[Measure]:
    table = manual.split("## Against peers")[1].split("\n## ")[0]
    for title, median, low, high, relation, target in ROW.findall(table):
        power = 1 if relation == "≥" else -1
        worst, best = sorted(float(end) ** power for end in (low, high))
        label = re.sub("as a share of|in times of", "against", title)
        yield Measure(label, float(median) ** power, worst, best, float(target) ** power)


def place(factor: float) -> float:
    half = (WIDTH - LABELS - 30) / 2
    return round(LABELS + half * (1 + max(-1, min(1, log2(factor) / log2(REACH)))), 1)


def shapes(rows: list[Measure]) -> Iterator[str]:
    yield '<rect width="100%" height="100%" fill="#fff"/>'
    legend = "Times better than the peer: median, range of rounds, and target (|). Red misses it."
    yield f'<text x="{WIDTH - 20}" y="20" text-anchor="end">{legend}</text>'
    for factor in (0.25, 0.5, 1, 2, 4):
        x, shade = place(factor), "#888" if factor == 1 else "#e3e3e3"
        yield f'<path d="M{x} {TOP}v{LINE * len(rows)}" stroke="{shade}"/>'
        yield f'<text x="{x}" y="{TOP - 8}" text-anchor="middle">{factor:g}</text>'
    for index, row in enumerate(rows):
        y = TOP + LINE * index + LINE // 2
        colour = "#5b4bdb" if row.median >= row.target else "#c92a3d"
        yield f'<text x="{LABELS - 14}" y="{y + 4}" text-anchor="end">{escape(row.title)}</text>'
        span = f"M{place(row.worst)} {y}H{place(row.best)}"
        yield f'<path d="{span}" stroke="{colour}" stroke-width="6" opacity=".25"/>'
        yield f'<circle cx="{place(row.median)}" cy="{y}" r="4.5" fill="{colour}"/>'
        yield f'<path d="M{place(row.target)} {y - 8}v16" stroke="#222" stroke-width="1.5"/>'


def main() -> None:
    rows = list(measures((DOCS / "performance.md").read_text()))
    size = f'viewBox="0 0 {WIDTH} {TOP + LINE * len(rows) + 12}"'
    style = 'font-family="sans-serif" font-size="13" fill="#222"'
    lines = [f'<svg xmlns="http://www.w3.org/2000/svg" {size} {style}>', *shapes(rows), "</svg>\n"]
    (DOCS / "performance.svg").write_text("\n".join(lines))


if __name__ == "__main__":
    main()
