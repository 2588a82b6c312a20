import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from builder_process import Builder
from harness.package_index import PackageIndex
from runtime_process import INSTALLED, RuntimeProcess


@pytest.fixture
def start():
    """Starts runtimes by name, with keyword arguments as their environment variables."""
    with ExitStack() as cleanup:

        def start_runtime(name, installed=INSTALLED, **variables):
            # pytest's own folders can be too deep for a Unix socket's address.
            folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
            runtime = RuntimeProcess(name, folder, variables, installed)
            cleanup.callback(lambda: print(runtime.log))
            cleanup.callback(runtime.stop)
            return runtime

        yield start_runtime


@pytest.fixture(params=["python", "nodejs", "binary"])
def runtime(request, start):
    return start(request.param)


@pytest.fixture
def python(start):
    return start("python")


@pytest.fixture
def fastapi(start):
    return start("fastapi")


@pytest.fixture
def nodejs(start):
    return start("nodejs")


@pytest.fixture
def binary(start):
    return start("binary")


@pytest.fixture
def index():
    with PackageIndex() as served:
        yield served


@pytest.fixture
def builder(tmp_path, index):
    """Gives builders by name, which install from `index`."""
    return lambda name: Builder(name, tmp_path, index.variables)
