"""Where an operation stands in the code, which is how a replay finds its record.

`(3,)` is the third operation of `main`. If that is a `parallel`, `(3, 2, 1)` is the first operation
of its second branch. Unlike the steps' numbers, paths do not depend on which branch is faster.
"""

Path = tuple[int, ...]


def path_text(path: Path) -> str:
    return ".".join(map(str, path))


def parse_path(text: str) -> Path:
    return tuple(map(int, text.split(".")))


def is_at_or_after(path: Path, other: Path) -> bool:
    """Whether `path` is `other`, lies inside it, or has to wait for it. Siblings do not."""
    for depth, (own, others) in enumerate(zip(path, other, strict=False)):
        if own != others:
            is_branch = depth % 2 == 1
            return not is_branch and own > others
    return True
