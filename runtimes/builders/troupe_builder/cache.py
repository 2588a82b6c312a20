"""What one build of a package leaves for the next, in $BUILD_CACHE."""

import atexit
import functools
import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path


@functools.cache
def _temporary_cache() -> str:
    folder = tempfile.mkdtemp()
    # A builder's pod outlives many builds.
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def cache_folder(name: str) -> Path:
    """A folder for a tool that manages its own cache. Without $BUILD_CACHE it starts empty."""
    folder = Path(os.environ.get("BUILD_CACHE") or _temporary_cache(), name)
    folder.mkdir(parents=True, exist_ok=True)
    return folder.absolute()


def cached(
    name: str, inputs: Iterable[bytes], make: Callable[[Path], None], what: str = ""
) -> Path:
    """A folder that `make` has filled, now or in an earlier build with the same `inputs`.

    Only the newest is kept. The caller must not change it. `what` names the content for the
    log, if that is not the dependencies.
    """
    key = hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in inputs)).hexdigest()
    home = cache_folder(name)
    folder, draft = home / key, home / "draft"
    if folder.is_dir():
        unchanged = (
            f"{what} is unchanged, so it comes"
            if what
            else "dependencies are unchanged, so they come"
        )
        print(f"The {unchanged} from the cache")
        return folder
    for outdated in home.iterdir():
        shutil.rmtree(outdated)
    draft.mkdir()
    make(draft)
    return draft.rename(folder)
