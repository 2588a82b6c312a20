"""Works out which records `retry` has to take out, for a run to resume where it failed."""

from troupe._errors import Cancelled
from troupe._runs.history import History, step_field
from troupe._runs.paths import Path, is_at_or_after, parse_path


class ErrorTrail:
    """Notes what each exception has to do with the operations. Exceptions compare by identity."""

    def __init__(self) -> None:
        self._origins: list[tuple[BaseException, Path]] = []
        self._clean_up: list[tuple[BaseException, Path]] = []
        self._siblings: list[tuple[BaseException, list[BaseException]]] = []

    def note_origin(self, error: BaseException, path: Path) -> None:
        self._origins.append((error, path))

    def note_clean_up(self, error: BaseException, path: Path) -> None:
        """The operation was begun in an `except` or `finally` block, on account of `error`."""
        self._clean_up.append((error, path))

    def note_siblings(self, raised: BaseException, others: list[BaseException]) -> None:
        """`parallel` raises one branch's error for all."""
        self._siblings.append((raised, others))

    def fields_to_redo(self, error: BaseException, history: History) -> list[str]:
        behind = self._errors_behind(error)
        starts = {path for one, path in [*self._origins, *self._clean_up] if id(one) in behind}
        starts = starts or self._last_failure(history)
        # Each start covers those after it, which leaves one for each failed branch.
        earliest: list[Path] = []
        for start in sorted(starts):
            if not any(is_at_or_after(start, other) for other in earliest):
                earliest.append(start)

        fields = []
        for number, record in history.records.items():
            path = parse_path(record["path"])
            if any(is_at_or_after(path, start) for start in earliest):
                fields += [step_field(number), *history.reports_of(record.get("child", ""))]
        return fields

    def _last_failure(self, history: History) -> set[Path]:
        """A failure that the code has handled stays, unless nothing has begun since."""
        if not self._origins or isinstance(self._origins[-1][0], Cancelled):
            return set()
        last = self._origins[-1][1]
        paths = (parse_path(record["path"]) for record in history.records.values())
        is_followed = any(path != last and is_at_or_after(path, last) for path in paths)
        return set() if is_followed else {last}

    def _errors_behind(self, error: BaseException) -> set[int]:
        """The search ends at a step's error, so that a fallback's finished steps stay finished."""
        of_steps = {id(one) for one, _ in self._origins}
        found: set[int] = set()
        pending: list[BaseException | None] = [error]
        while pending:
            one = pending.pop()
            if one is None or id(one) in found or isinstance(one, Cancelled):
                continue
            found.add(id(one))
            pending += [other for raised, rest in self._siblings if raised is one for other in rest]
            if id(one) not in of_steps:
                pending += [one.__cause__, one.__context__]
            if isinstance(one, BaseExceptionGroup):
                pending += one.exceptions
        return found
