"""Chooses a project's package manager, fetches it from the registry, and installs with it."""

import os
import re
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit

from troupe_builder.cache import cached
from troupe_builder.commands import BuildError
from troupe_runtime.file_format import explain_format

from .project import MANIFEST, Project
from .registry import NPM, PUBLIC_REGISTRY, address_of, configured_registry, run_tool

LOCK_FILES = {
    "npm-shrinkwrap.json": "npm",
    "package-lock.json": "npm",
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
}

# For a project without `packageManager`: the release for each newest version of the lock file's
# format. All run on Node.js 18.
_YARN_CLASSIC = "1.22.22"
_YARN_BERRY = {4: "2.4.2", 6: "3.8.6", 8: "4.12.0"}
_YARN_NEWEST = "4.19.0"
_PNPM = {5: "7.33.7", 6: "8.15.9", 9: "9.15.9"}
_PNPM_NEWEST = "10.34.10"
_BUN = "1.5.0"

_PUBLIC_TARBALL = re.compile(rb'(?<=resolved ")https?://registry\.(yarnpkg\.com|npmjs\.org)/')


@dataclass
class Manager:
    project: Project
    name: str
    version: str  # Empty for npm, which is the builder's own.
    lock: str | None

    def __str__(self) -> str:
        return f"{self.name} {self.version}".strip()

    def install(self) -> None:
        if self.name == "npm":
            self._install_with_npm()
            return
        folder = self.project.folder
        self.put_on_path()
        print(f"Running {self} install")
        lock = folder / self.lock if self.lock else None
        given = used = lock.read_bytes() if lock else b""
        if lock and self.lock == "yarn.lock":
            # Yarn 1 downloads from the addresses in its lock file, whatever the registry.
            used = _PUBLIC_TARBALL.sub(lambda _: self._registry.encode(), given)
            lock.write_bytes(used)
        run_tool(self.name, [self.name, "install", *self._options()], folder, self.variables)
        if lock and lock.is_file() and lock.read_bytes().split() != used.split():
            print(f"Warning: {self.lock} is out of date. Run `{self.name} install`, and keep it")
        # Later Yarns run scripts only with a current lock file. The others' may name the mirror.
        if self._is_berry:
            return
        for name in [name for name, owner in LOCK_FILES.items() if owner == self.name]:
            (folder / name).unlink(missing_ok=True)
        if lock:
            lock.write_bytes(given)

    def run_script(self, script: str) -> None:
        """npm runs every project's scripts, so that a cached build need not fetch its manager."""
        variables = {}
        if self._is_needed_by_scripts:
            self.put_on_path()
            variables = self.variables
        print(f"Running the script '{script}'")
        run_tool(f"the script '{script}'", [NPM, "run", script], self.project.folder, variables)

    def put_on_path(self) -> None:
        commands = str(self._home / "node_modules/.bin")
        if commands not in os.environ["PATH"].split(":"):
            os.environ["PATH"] = f"{commands}:{os.environ['PATH']}"

    @cached_property
    def variables(self) -> dict[str, str]:
        """They ask for npm's layout of node_modules, which works without the manager."""
        registry = self._registry
        is_mirror = registry != PUBLIC_REGISTRY
        if self.name == "pnpm":
            settings = {"node_linker": "hoisted", "verify_deps_before_run": "false"}
            settings |= {"manage_package_manager_versions": "false"}
            settings |= {"store_dir": os.path.expanduser("~/.pnpm-store")}
            settings |= {"registry": registry} if is_mirror else {}
            # The prefix changed with pnpm 11.
            prefix = "npm" if self._major < 11 else "pnpm"
            return {f"{prefix}_config_{name}": value for name, value in settings.items()}
        if self.name == "bun":
            return {"BUN_CONFIG_REGISTRY": registry} if is_mirror else {}
        if not self._is_berry:
            # Run as root, it would share one cache with the whole machine.
            settings = {"YARN_CACHE_FOLDER": os.path.expanduser("~/.cache/yarn")}
            # By default it sends a registry's token only for scoped packages.
            settings |= {"npm_config_always_auth": "true"} if os.environ.get("NPM_TOKEN") else {}
            return settings | ({"YARN_REGISTRY": registry} if is_mirror else {})
        variables = {
            "YARN_NODE_LINKER": "node-modules",
            "YARN_ENABLE_GLOBAL_CACHE": "true",
            "YARN_ENABLE_IMMUTABLE_INSTALLS": "false",
            "YARN_ENABLE_INLINE_BUILDS": "true",
            "YARN_ENABLE_TELEMETRY": "false",
        }
        if is_mirror:
            variables["YARN_NPM_REGISTRY_SERVER"] = registry.rstrip("/")
            variables["YARN_UNSAFE_HTTP_WHITELIST"] = urlsplit(registry).hostname or ""
        token = os.environ.get("NPM_TOKEN")
        if token and address_of(os.environ.get("NPM_REGISTRY", "")) == address_of(registry):
            variables["YARN_NPM_REGISTRY_SERVER"] = registry.rstrip("/")
            variables |= {"YARN_NPM_AUTH_TOKEN": token, "YARN_NPM_ALWAYS_AUTH": "true"}
        return variables

    def _install_with_npm(self) -> None:
        # A new lock file would name the build's folder, which differs from build to build.
        words = ["ci"] if self.lock else ["install", "--no-save"]
        print(f"Running npm {words[0]}")
        # Without these, npm is silent until it has finished.
        progress = {"NPM_CONFIG_FOREGROUND_SCRIPTS": "true", "NPM_CONFIG_LOGLEVEL": "http"}
        run_tool("npm", [NPM, *words], self.project.folder, progress)

    def _options(self) -> list[str]:
        if self.name == "pnpm":
            return ["--no-frozen-lockfile", "--config.node-linker=hoisted"]
        if self.name == "bun":
            return ["--backend=copyfile"]
        return [] if self._is_berry else ["--non-interactive", "--ignore-engines"]

    @property
    def _major(self) -> int:
        return int(self.version.partition(".")[0])

    @property
    def _is_berry(self) -> bool:
        return self.name == "yarn" and self._major > 1

    @property
    def _is_needed_by_scripts(self) -> bool:
        scripts = " ".join(self.project.scripts.values())
        callers = rf"\b({self.name}x?|turbo|nx|lerna)\b"
        return self.name != "npm" and bool(re.search(callers, scripts))

    @cached_property
    def _registry(self) -> str:
        return configured_registry(self.project.folder)

    @cached_property
    def _home(self) -> Path:
        """The manager's folder. It is large, so it is cached only if each build runs it."""
        if self._is_needed_by_scripts:
            return cached("manager", [str(self).encode()], self._fetch)
        home = Path(tempfile.mkdtemp())
        self._fetch(home)
        return home

    def _fetch(self, home: Path) -> None:
        package = f"{'@yarnpkg/cli-dist' if self._is_berry else self.name}@{self.version}"
        print(f"Fetching {package}")
        # The project's .npmrc may hold the registry's credentials.
        settings = self.project.folder / ".npmrc"
        if settings.is_file():
            (home / ".npmrc").symlink_to(settings)
        command = [NPM, "install", "--no-save", "--prefix", str(home), package]
        run_tool(f"npm, fetching {package},", command, home)
        (home / ".npmrc").unlink(missing_ok=True)


def choose_manager(project: Project) -> Manager:
    locks = [name for name in LOCK_FILES if (project.folder / name).is_file()]
    for name in locks:
        if name != "bun.lockb" and (explanation := explain_format(project.folder / name)):
            raise BuildError(f"{name}: {explanation}")
    owners = {LOCK_FILES[name] for name in locks}
    declared, version = _declared_manager(project)

    # A lock file says more about what was tested than a field that tools add by themselves.
    if declared and (declared in owners or not owners):
        name = declared
    elif "npm" in owners or not owners:
        name = "npm"
    elif len(owners) == 1:
        (name,) = owners
    else:
        raise BuildError(
            f"{' and '.join(locks)} belong to different package managers."
            f" Delete the outdated one, or set packageManager in {MANIFEST}"
        )
    lock = next((file for file in locks if LOCK_FILES[file] == name), None)
    for other in [file for file in locks if file != lock]:
        print(f"{other} is not used, since there is {lock}")
    if name != declared or name == "npm":
        version = _version_for(project, name, lock)
    return Manager(project, name, version, lock)


def _declared_manager(project: Project) -> tuple[str, str]:
    field = project.manifest.get("packageManager")
    if not field or str(field).startswith("npm@"):
        return ("npm" if field else ""), ""
    found = re.fullmatch(r"(pnpm|yarn|bun)@(\d+(\.\d+){0,2}(-[\w.]+)?)(\+.*)?", str(field))
    if not found:
        raise BuildError(
            f"{MANIFEST}: packageManager is {field!r}."
            " Name npm, pnpm, yarn or bun with a version, such as 'pnpm@9.15.9'"
        )
    return found[1], found[2]


def _version_for(project: Project, name: str, lock: str | None) -> str:
    if name == "npm" or lock is None:
        return ""
    if name == "bun":
        return _BUN
    text = (project.folder / lock).read_text(errors="replace")
    if name == "yarn":
        found = re.search(r"^__metadata:\s+version: (\d+)", text, re.MULTILINE)
        return _release(_YARN_BERRY, int(found[1]), _YARN_NEWEST) if found else _YARN_CLASSIC
    found = re.search(r"lockfileVersion: ['\"]?(\d+)", text)
    if not found:
        raise BuildError(f"{lock}: it has no lockfileVersion. Run `pnpm install` to make it anew")
    # pnpm 9 and 10 share a format. Only 10 reads settings from this file, and 9 is the last to run
    # dependencies' install scripts without a list of them.
    has_settings = (project.folder / "pnpm-workspace.yaml").is_file()
    if int(found[1]) >= 9 and has_settings:
        return _PNPM_NEWEST
    return _release(_PNPM, int(found[1]), _PNPM_NEWEST)


def _release(releases: dict[int, str], lock_version: int, newest: str) -> str:
    return next((release for last, release in releases.items() if lock_version <= last), newest)
