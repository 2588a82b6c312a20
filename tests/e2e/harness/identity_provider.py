"""An identity provider: it signs tokens with PyJWT, and publishes its keys."""

import json
import secrets
import time
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from harness.api import Object
from harness.file_server import FileServer

AUDIENCE = "shop"
ALGORITHMS = [f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)]
ALGORITHMS.append("EdDSA")
_CURVES = {"ES256": ec.SECP256R1(), "ES384": ec.SECP384R1(), "ES512": ec.SECP521R1()}


@cache
def rsa_key(bits: int = 2048) -> rsa.RSAPrivateKey:
    """Always the same, since making one is slow."""
    return rsa.generate_private_key(65537, bits)


@dataclass
class Signer:
    algorithm: str = "ES256"
    private_key: Any = None
    key_id: str | None = field(default_factory=lambda: secrets.token_hex(4))

    def __post_init__(self) -> None:
        if self.private_key:
            return
        if self.algorithm in _CURVES:
            self.private_key = ec.generate_private_key(_CURVES[self.algorithm])
        elif self.algorithm == "EdDSA":
            self.private_key = ed25519.Ed25519PrivateKey.generate()
        else:
            self.private_key = rsa_key()

    @property
    def jwk(self) -> Object:
        family = jwt.get_algorithm_by_name(self.algorithm)
        public = family.to_jwk(self.private_key.public_key(), as_dict=True)
        return {**public, "alg": self.algorithm, **self._named}

    def sign(self, claims: Object, **header: object) -> str:
        return jwt.encode(claims, self.private_key, self.algorithm, self._named | header)

    @property
    def _named(self) -> Object:
        return {"kid": self.key_id} if self.key_id else {}


def key_set(*signers: Signer) -> str:
    return json.dumps({"keys": [signer.jwk for signer in signers]})


def claims_from(issuer: str, **changes: object) -> Object:
    """Those of a token that lasts an hour. None leaves a claim out."""
    usual = {"iss": issuer, "aud": AUDIENCE, "sub": "ada", "exp": int(time.time()) + 3600}
    return {name: value for name, value in (usual | changes).items() if value is not None}


class IdentityProvider:
    """Its URLs are unique, since a node remembers keys by them and ports are used again."""

    def __init__(self, server: FileServer) -> None:
        self.server = server
        self.realm = f"/{secrets.token_hex(4)}"
        self.issuer = server.url + self.realm
        self.keys_path = f"{self.realm}/keys"
        self.signer = Signer()
        self.publish(self.signer)
        self.announce(server.url + self.keys_path)

    @property
    def access(self) -> Object:
        return {"type": "jwt", "issuer": self.issuer, "audience": AUDIENCE}

    @property
    def fetches(self) -> int:
        return self.server.targets.count(self.keys_path)

    def announce(self, keys_url: str) -> None:
        document = json.dumps({"issuer": self.issuer, "jwks_uri": keys_url})
        self.server.offer(f"{self.realm}/.well-known/openid-configuration", document.encode())

    def publish(self, *signers: Signer) -> None:
        self.server.offer(self.keys_path, key_set(*signers).encode())

    def claims(self, **changes: object) -> Object:
        return claims_from(self.issuer, **changes)

    def token(self, **changes: object) -> str:
        return self.signer.sign(self.claims(**changes))
