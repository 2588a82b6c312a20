"""Changes to libraries that suit Fission's form, and that an app must not see."""

_originals: list[tuple[object, str, object]] = []


def patch(owner: object, name: str, value: object) -> None:
    _originals.append((owner, name, vars(owner)[name]))
    setattr(owner, name, value)


def undo_patches() -> None:
    while _originals:
        setattr(*_originals.pop())
