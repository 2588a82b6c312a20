"""Finding and running the `troupe` binary."""

import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from harness.waiting import PATIENCE

REPOSITORY = Path(__file__).resolve().parents[3]
BINARY = Path(os.environ.get("TROUPE_BINARY", REPOSITORY / "build" / "troupe")).resolve()

_SETTINGS = (
    *("TROUPE_", "ROUTER_", "FISSION_", "DEBUG_ENV", "USE_ENCODED_PATH", "KUBECONFIG"),
    *("DISPLAY_ACCESS_LOG", "NOTIFY_SOCKET", "LISTEN_", "OTEL_", "MCP_", "LEGO_"),
    *("MESSAGE_QUEUE_", "TLS_ENABLED", "INSECURE_SKIP_VERIFY", "AUTH_", "JWT_SIGNING_KEY"),
)
_SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|SUMMARY): \w+Sanitizer|:\d+:\d+: runtime error: ")


def environment(settings: Mapping[str, str]) -> dict[str, str]:
    """Our own environment, with `settings` in place of any that the developer has exported."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(_SETTINGS)}
    if backend := os.environ.get("TROUPE_TEST_IO_BACKEND"):
        inherited["TROUPE_IO_BACKEND"] = backend
    return {**inherited, **settings}


def assert_no_sanitizer_report(stderr: str) -> None:
    if report := _SANITIZER_REPORT.search(stderr):
        start = stderr.rfind("\n", 0, report.start()) + 1
        raise AssertionError(f"sanitizer report:\n{stderr[start : start + 8000]}")


def run(
    arguments: Sequence[object],
    settings: Mapping[str, str],
    status: int | None = 0,
    under: Sequence[str] = (),
) -> subprocess.CompletedProcess[str]:
    """Runs a command to its end, and checks that it exits with `status` (None: with 0 or 1)."""
    result = subprocess.run(
        [*under, str(BINARY), *map(str, arguments)],
        env=environment(settings),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=3 * PATIENCE,  # A deploy may compile the Go library, beside other tests.
        check=False,
    )
    assert_no_sanitizer_report(result.stderr)
    assert result.returncode in ((0, 1) if status is None else (status,)), (
        f"{result.args[1:]} exited with {result.returncode}\n{result.stdout}{result.stderr}"
    )
    return result
