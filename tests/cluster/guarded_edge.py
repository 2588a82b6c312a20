"""The chart's values for facing the internet, and checks of routers that have them."""

import base64
import json
import secrets
import ssl
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit

from harness import resources
from harness.api import Object
from harness.certificates import Authority
from harness.client import Response, request
from harness.cluster import NAME, Cluster
from harness.cluster_space import ClusterSpace
from harness.space import Function, received_headers
from harness.waiting import eventually

LOGIN = {"username": "ada", "password": "open sesame"}
# So large that Helm would print it with an exponent.
MAX_BODY_BYTES = 2_000_000


class GuardedEdge:
    """Makes the Secrets that `values` name. Calls go to the routers' Service, with a token."""

    def __init__(self, cluster: Cluster, folder: Path) -> None:
        self._cluster, self._folder = cluster, folder
        self._secrets = cluster.lab.collection("secrets", NAME)
        self._host = str(urlsplit(cluster.release.service_url()).hostname)
        self._pair, login = (f"{use}-{secrets.token_hex(4)}" for use in ("pair", "login"))
        self._secrets.create(resources.secret(login, **LOGIN, jwtSigningKey=secrets.token_hex(32)))
        pair = resources.secret(self._pair, **self._trust_new_pair("first"))
        self._secrets.create({**pair, "type": "kubernetes.io/tls"})
        self._token = ""
        router = {"tls": {"secret": self._pair}, "maxBodyBytes": MAX_BODY_BYTES}
        tokens = {"existingSecret": login, "path": "/enter", "expiry": "1h", "issuer": "shop"}
        self.values: Object = {
            "router": {**router, "trustedProxies": ["::1", "10.0.0.0/8"]},
            "authentication": tokens,
        }

    def get(self, path: str, headers: Mapping[str, str] | None = None, host: str = "") -> Response:
        if not self._token:
            flags = [f"--{name}={value}" for name, value in LOGIN.items()]
            created = self._cluster.cli("token", "create", *flags, "--authuri", "/enter")
            self._token = created.stdout.strip()
        fields = {"Authorization": f"Bearer {self._token}", **(headers or {})}
        return request(f"https://{host or self._host}", "GET", path, None, fields, self._tls)

    def check_tokens(self, function: Function) -> None:
        url = f"https://{self._host}"
        assert request(url, "GET", function.path, tls=self._tls).status == 401
        assert self.get(function.path).status == 200
        login = request(url, "POST", "/enter", json.dumps(LOGIN).encode(), tls=self._tls)
        for token in (self._token, login.ok().json()["accesstoken"]):
            claims = json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
            assert (claims["iss"], claims["exp"] - claims["nbf"]) == ("shop", 3600)

    def check_proxies_and_bodies(self, function: Function) -> None:
        headers = received_headers(self.get(function.path, {"X-Real-IP": "192.0.2.7"}))
        assert (headers["X-Real-IP"], headers["X-Forwarded-Proto"]) == ("192.0.2.7", "https")
        assert self.get(function.path, {"Content-Length": str(MAX_BODY_BYTES + 1)}).status == 413

    def check_ingress_backend(self, space: ClusterSpace, function: Function) -> None:
        [ingress] = space.ingresses()
        backend = ingress["spec"]["rules"][0]["http"]["paths"][0]["backend"]["service"]
        service = self._cluster.lab.collection("services", NAME).get(backend["name"])
        address = f"{service['spec']['clusterIP']}:{backend['port']['number']}"
        # The certificate is for the other Service's address.
        self._tls.check_hostname = False
        assert self.get(function.path, host=address).status == 200

    def check_renewal(self, function: Function) -> None:
        self._secrets.patch(self._pair, {"stringData": self._trust_new_pair("second")})

        def renewed() -> bool:
            # A change to a pod has the kubelet refresh its volumes now, and not within a minute.
            nudge = {"metadata": {"annotations": {"nudge": secrets.token_hex(4)}}}
            for router in self._cluster.routers:
                self._cluster.release.pods.patch(router.name, nudge)
            try:
                return self.get(function.path).status == 200
            except ssl.SSLCertVerificationError:
                return False

        eventually(renewed, "the renewed certificate")
        self._cluster.assert_survived()

    def _trust_new_pair(self, name: str) -> dict[str, str]:
        authority = Authority(self._folder / name)
        self._tls = ssl.create_default_context(cafile=authority.certificate)
        pair = authority.issue("router", self._host)
        return {"tls.crt": pair.certificate.read_text(), "tls.key": pair.key.read_text()}
