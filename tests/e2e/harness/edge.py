"""A node's public listeners, as a client sees them."""

import re
import socket
import ssl
import subprocess
from urllib.parse import urlsplit

from cryptography import x509

from harness.node import Node
from harness.waiting import PATIENCE, eventually


def output_of(*command: object) -> bytes:
    return subprocess.check_output(list(map(str, command)), timeout=PATIENCE)


def curl(url: str, *options: object) -> bytes:
    """Without the developer's proxy or .curlrc."""
    return output_of("curl", "--disable", "-sS", "--noproxy", "*", *options, url)


def presented(url: str, host: str | None) -> x509.Certificate:
    """The certificate for a client that names `host`, whether or not it is a good one."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.check_hostname = False
    tls.verify_mode = ssl.CERT_NONE
    address = urlsplit(url)
    with (
        socket.create_connection((address.hostname, address.port or 443), PATIENCE) as plain,
        tls.wrap_socket(plain, server_hostname=host) as connection,
    ):
        return x509.load_der_x509_certificate(connection.getpeercert(binary_form=True) or b"")


def redirect_url(node: Node) -> str:
    """That of `--http-listen`."""
    found = eventually(lambda: re.findall(r"redirecting from (\S+)", node.log()), "its address")
    return str(found[-1])
