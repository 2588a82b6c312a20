"""A node's /metrics, read more strictly than Prometheus does."""

import re
from dataclasses import dataclass

from harness.api import Api
from harness.cluster import Cluster
from harness.space import Function, Space

_LABEL = re.compile(r'(\w+)="((?:[^"\\\n]|\\["\\n])*)"')
_LINE = re.compile(rf"(?P<name>\w+)(?:\{{(?P<labels>(?:{_LABEL.pattern},?)*)\}})? (?P<value>\S+)")


@dataclass(frozen=True)
class Series:
    name: str
    labels: dict[str, str]
    value: float


class Metrics:
    """One scrape. Keyword arguments select series by their labels."""

    def __init__(self, text: str) -> None:
        self.text = text
        lines = text.split("\n")
        assert lines.pop() == "", "the last line is not ended"
        self.series = [_parse(line) for line in lines if not line.startswith("#")]
        seen = set()
        for each in self.series:
            identity = (each.name, frozenset(each.labels.items()))
            assert identity not in seen, f"{each} is there twice"
            seen.add(identity)

    def select(self, name: str, **labels: str) -> list[Series]:
        return [s for s in self.series if s.name == name and labels.items() <= s.labels.items()]

    def total(self, name: str, **labels: str) -> float | None:
        """None if there is no such series."""
        found = self.select(name, **labels)
        return sum(each.value for each in found) if found else None

    def by(self, name: str, *keys: str, **labels: str) -> dict[object, float]:
        """Totals for each value of a label, or for each tuple of several labels' values."""
        totals: dict[object, float] = {}
        for each in self.select(name, **labels):
            values = tuple(each.labels[key] for key in keys)
            group = values if len(values) > 1 else values[0]
            totals[group] = totals.get(group, 0) + each.value
        return totals

    def mentioning(self, text: str) -> set[str]:
        """The names of the series that have it in some label."""
        return {s.name for s in self.series if any(text in value for value in s.labels.values())}


def scrape(api: Api) -> Metrics:
    """With the token, so that tests which share a node do not meet its limit on scrapes."""
    return Metrics(api.request("GET", "/metrics").ok().text)


def metrics(space: Space, role: str = "router") -> Metrics:
    """Those of the router that tests call, or of the node that is active in another role."""
    installation = space.installation
    if isinstance(installation, Cluster) and role != "router":
        return scrape(Api(installation.holder(role).admin_url, installation.token))
    return scrape(installation.router_api)


def of(function: Function) -> dict[str, str]:
    """The labels that select its series."""
    return {"function_namespace": function.space.namespace, "function_name": function.name}


def _parse(line: str) -> Series:
    match = _LINE.fullmatch(line)
    assert match, f"not a series: {line!r}"
    labels = {key: _unescape(value) for key, value in _LABEL.findall(match["labels"] or "")}
    return Series(match["name"], labels, float(match["value"]))


def _unescape(value: str) -> str:
    return re.sub(r"\\(.)", lambda escape: "\n" if escape[1] == "n" else escape[1], value)
