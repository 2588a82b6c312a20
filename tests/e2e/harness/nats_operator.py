"""The chain of signed tokens behind a NATS `.creds` file: an operator, an account and a user."""

import base64
import binascii
import json
import secrets
import subprocess
from pathlib import Path

from harness.api import Object

_BASE32 = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"
# What precedes an Ed25519 seed in PKCS #8.
_KEY_PREFIX = bytes.fromhex("302e020100300506032b657004220420")
_UNLIMITED = {"subs": -1, "data": -1, "payload": -1}


class _Key:
    """Its public name starts with the letter of its role, and its seed with S and that letter."""

    def __init__(self, folder: Path, role: str) -> None:
        seed = secrets.token_bytes(32)
        self._file = folder / f"{secrets.token_hex(4)}.der"
        self._file.write_bytes(_KEY_PREFIX + seed)
        public = _openssl("pkey", "-inform", "DER", "-in", self._file, "-pubout", "-outform", "DER")
        letter = _BASE32.index(role)
        self.name = _spell(bytes([letter << 3]) + public[-32:])
        self.seed = _spell((_BASE32.index("S") << 11 | letter << 6).to_bytes(2) + seed)

    def vouch_for(self, subject: "_Key", **claims: object) -> str:
        header = {"typ": "JWT", "alg": "ed25519-nkey"}
        payload = {"iss": self.name, "sub": subject.name, "nats": {"version": 2, **claims}}
        text = ".".join(_encode(json.dumps(part).encode()) for part in (header, payload))
        # Ed25519 cannot sign from a pipe.
        draft = self._file.with_suffix(".txt")
        draft.write_text(text)
        key = ("-keyform", "DER", "-inkey", self._file)
        return f"{text}.{_encode(_openssl('pkeyutl', '-sign', '-rawin', '-in', draft, *key))}"


class Operator:
    def __init__(self, folder: Path) -> None:
        self._own, self._system, self._account, self._user = (_Key(folder, r) for r in "OAAU")

    def server_settings(self) -> Object:
        limits = {**_UNLIMITED, "conn": -1, "disk_storage": -1, "streams": -1, "consumer": -1}
        accounts = {
            self._system.name: self._own.vouch_for(self._system, type="account"),
            self._account.name: self._own.vouch_for(self._account, type="account", limits=limits),
        }
        return {
            "operator": self._own.vouch_for(self._own, type="operator"),
            "system_account": self._system.name,
            "resolver": "MEMORY",
            "resolver_preload": accounts,
        }

    def bearer_token(self) -> str:
        """For a client that cannot sign the server's challenge."""
        return self._account.vouch_for(self._user, type="user", bearer_token=True, **_UNLIMITED)

    def creds(self) -> str:
        token = self._account.vouch_for(self._user, type="user", **_UNLIMITED)
        parts = {"NATS USER JWT": token, "USER NKEY SEED": self._user.seed}
        return "\n".join(
            f"-----BEGIN {name}-----\n{text}\n------END {name}------\n"
            for name, text in parts.items()
        )


def _openssl(*arguments: object) -> bytes:
    return subprocess.check_output(["openssl", *map(str, arguments)])


def _spell(key: bytes) -> str:
    checksum = binascii.crc_hqx(key, 0).to_bytes(2, "little")
    return base64.b32encode(key + checksum).decode().rstrip("=")


def _encode(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")
