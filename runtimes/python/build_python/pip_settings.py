"""Carries pip's settings over to uv, which reads none of them."""

import configparser
import os
from pathlib import Path
from typing import NamedTuple

from troupe_builder.commands import BuildError

from .plan import PipSettings

CONFIG_FILES = ("/etc/pip.conf", "~/.pip/pip.conf", "~/.config/pip/pip.conf")
# pip's options that uv has as a flag, as a repeatable option, or as variables.
FLAGS = {
    "no-deps": "--no-deps",
    "no-dependencies": "--no-deps",
    "no-index": "--no-index",
    "pre": "--prerelease=allow",
    "require-hashes": "--require-hashes",
}
MANY = {
    "build-constraint": "--build-constraints",
    "config-settings": "--config-setting",
    "constraint": "--constraints",
    "find-links": "--find-links",
    "no-binary": "--no-binary",
    "only-binary": "--only-binary",
    "requirement": "--requirements",
    "trusted-host": "--allow-insecure-host",
}
# An index's URL may hold a password, so it stays off the command line.
VARIABLES = {
    "index-url": ["UV_INDEX_URL"],
    "extra-index-url": ["UV_EXTRA_INDEX_URL"],
    "keyring-provider": ["UV_KEYRING_PROVIDER"],
    "cert": ["SSL_CERT_FILE"],
    "client-cert": ["SSL_CLIENT_CERT"],
    "default-timeout": ["UV_HTTP_TIMEOUT"],
    "timeout": ["UV_HTTP_TIMEOUT"],
    "proxy": ["HTTP_PROXY", "HTTPS_PROXY"],
    "retries": ["UV_HTTP_RETRIES"],
}
LISTS = {*MANY, "extra-index-url"}
# These make no difference to what lands in an empty folder.
WITHOUT_EFFECT = {
    *("break-system-packages", "cache-dir", "compile", "disable-pip-version-check"),
    *("exists-action", "force-reinstall", "ignore-installed", "no-cache-dir", "no-color"),
    *("no-compile", "no-input", "no-python-version-warning", "no-warn-conflicts"),
    *("no-warn-script-location", "progress-bar", "quiet", "root-user-action", "upgrade"),
    *("upgrade-strategy", "verbose"),
}


class UvSettings(NamedTuple):
    options: list[str]
    variables: dict[str, str]
    unknown: list[str]  # pip's options that uv has no counterpart of.


def builder_settings() -> PipSettings:
    """From an image's pip.conf and PIP_CONFIG_FILE, and then from the other PIP_* variables."""
    given: dict[str, str] = {}
    chosen = os.environ.get("PIP_CONFIG_FILE", "")
    for file in [] if chosen == os.devnull else [*CONFIG_FILES, chosen]:
        config = configparser.RawConfigParser()
        try:
            config.read(os.path.expanduser(file))
        except configparser.Error as error:
            # The parser's message quotes the line, which may hold a password.
            raise BuildError(f"{file} is malformed ({type(error).__name__})") from None
        for section in filter(config.has_section, ["global", "install"]):
            given |= {key.replace("_", "-"): value for key, value in config.items(section)}
    for name, value in os.environ.items():
        if name.startswith("PIP_") and name != "PIP_CONFIG_FILE" and value:
            given[name.removeprefix("PIP_").lower().replace("_", "-")] = value
    return {key: value.split() if key in LISTS else [value.strip()] for key, value in given.items()}


def has_mirror() -> bool:
    is_for_uv = os.environ.get("UV_DEFAULT_INDEX") or os.environ.get("UV_INDEX_URL")
    return bool(is_for_uv) or "index-url" in builder_settings()


def combined(from_files: PipSettings) -> PipSettings:
    """As in pip, a file's option adds to a list and replaces anything else."""
    settings = builder_settings()
    for key, values in from_files.items():
        settings[key] = settings.get(key, []) + values if key in LISTS else values
    return settings


def for_uv(settings: PipSettings, project: Path) -> UvSettings:
    uv = UvSettings([], {}, [])
    for key, values in settings.items():
        if key in FLAGS:
            if values[-1].lower() in ("1", "y", "yes", "t", "true", "on"):
                uv.options.append(FLAGS[key])
        elif key in MANY:
            if key.endswith("-binary"):
                values = ",".join(values).split(",")
            elif key == "find-links":  # pip passes over a folder that does not exist.
                values = [value for value in values if ":" in value or (project / value).exists()]
            uv.options.extend(f"{MANY[key]}={value}" for value in values)
        elif key in VARIABLES:
            value = " ".join(values) if key in LISTS else values[-1]
            value = value.partition(".")[0] if key.endswith("timeout") else value
            uv.variables.update(dict.fromkeys(VARIABLES[key], value))
        elif key not in WITHOUT_EFFECT:
            uv.unknown.append(key)
    return uv


def for_pip(settings: PipSettings) -> dict[str, str]:
    return {f"PIP_{key.upper().replace('-', '_')}": " ".join(settings[key]) for key in settings}
