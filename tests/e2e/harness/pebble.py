"""Pebble, the test authority of Let's Encrypt, with a DNS that leads every name to loopback."""

import json
import ssl
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness.certificates import Authority
from harness.client import request
from harness.servers import reserved_port, serving

HOST = "127.0.0.1"
FORBIDDEN_HOST = "forbidden.test"


@dataclass(frozen=True)
class Pebble:
    directory: str
    # Where it asks for the answers to its challenges, in place of port 80.
    challenge_address: str
    # The signer of its own listener's certificate, and that of those which it issues.
    own_authority: Path
    root: Path


@contextmanager
def running_pebble(folder: Path, validity_seconds: int = 90 * 24 * 3600) -> Iterator[Pebble]:
    authority = Authority(folder)
    pair = authority.issue("pebble", HOST)
    with ExitStack() as stack:
        acme, management, challenges, unused, dns, dns_management = (
            stack.enter_context(reserved_port()) for _ in range(6)
        )
        resolver = ["pebble-challtestsrv", f"-dns01={HOST}:{dns}", f"-defaultIPv4={HOST}"]
        resolver += [f"-management={HOST}:{dns_management}"]
        resolver += ["-defaultIPv6=", "-http01=", "-https01=", "-tlsalpn01="]
        stack.enter_context(serving(resolver, dns_management, folder))

        settings = {
            "listenAddress": f"{HOST}:{acme}",
            "managementListenAddress": f"{HOST}:{management}",
            "certificate": str(pair.certificate),
            "privateKey": str(pair.key),
            "httpPort": challenges,
            "tlsPort": unused,
            "certificateValidityPeriod": validity_seconds,
            "domainBlocklist": [FORBIDDEN_HOST],
        }
        (folder / "pebble.json").write_text(json.dumps({"pebble": settings}))
        command = ["pebble", "-config=pebble.json", f"-dnsserver={HOST}:{dns}"]
        # By default it is slow and fickle on purpose.
        steady = {
            "PEBBLE_VA_NOSLEEP": "1",
            "PEBBLE_WFE_NONCEREJECT": "0",
            "PEBBLE_AUTHZREUSE": "100",
        }
        stack.enter_context(serving(command, management, folder, steady))

        tls = ssl.create_default_context(cafile=authority.certificate)
        root = folder / "root.pem"
        root.write_bytes(request(f"https://{HOST}:{management}", "GET", "/roots/0", tls=tls).body)
        yield Pebble(
            f"https://{HOST}:{acme}/dir", f"{HOST}:{challenges}", authority.certificate, root
        )
