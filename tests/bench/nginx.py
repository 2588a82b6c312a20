"""nginx in its two roles: the static backend, and a proxy that Troupe is compared with."""

import re
import shutil
import subprocess
from contextlib import AbstractContextManager
from pathlib import Path
from string import Template

from harness.certificates import Identity
from harness.servers import Server, free_port, serving

# One process that writes only under its prefix, logs no requests and never closes a connection.
# `user` keeps an nginx started by root from giving its folders away; any other ignores it.
CONFIG = Template("""
daemon off;
master_process off;
user root;
pid nginx.pid;
error_log stderr error;
events { worker_connections 4096; }
http {
  access_log off;
  keepalive_requests 1000000000;
  client_body_temp_path temp;
  proxy_temp_path temp;
  fastcgi_temp_path temp;
  uwsgi_temp_path temp;
  scgi_temp_path temp;
  $servers
}
""")

BACKEND = "server { listen 127.0.0.1:@PORT@; return 200 @PORT@; }"

POD_BACKEND = "server { listen 8888; return 200 hello; }"

PROXY = Template("""
upstream backend {
  server 127.0.0.1:$backend_port;
  keepalive $idle_connections;
  keepalive_requests 1000000000;
}
server {
  listen 127.0.0.1:$port $protocols;
  $tls
  location / {
    proxy_pass http://backend;
    proxy_http_version 1.1;
    proxy_set_header Connection "";
  }
}
""")

# The version that Troupe agrees on with h2load.
TLS = Template("""
ssl_certificate $certificate;
ssl_certificate_key $key;
ssl_protocols TLSv1.3;
""")

START_BACKEND = """
cd "$(mktemp -d)" &&
printf %s "$2" | sed "s/@PORT@/$PORT/g" > nginx.conf &&
exec "$1" -e stderr -p "$PWD" -c nginx.conf
"""


def executable() -> Path:
    found = shutil.which("nginx")
    if found is None:
        raise FileNotFoundError("nginx is missing: run scripts/setup --bench")
    return Path(found).resolve()


def backend_command() -> list[str]:
    """A custom command that answers every request with its port, so that a peer can find it."""
    config = CONFIG.substitute(servers=BACKEND)
    return ["/bin/sh", "-c", START_BACKEND, "backend", str(executable()), config]


def fill_image(root: Path) -> list[str]:
    """Makes `root` an image that answers every request, a load too. Returns its entry point."""
    libraries = re.findall(r"/\S+", subprocess.check_output(["ldd", executable()], text=True))
    for path in libraries:
        copy = root / path.lstrip("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)
    shutil.copy(executable(), root / "nginx")
    (root / "nginx.conf").write_text(CONFIG.substitute(servers=POD_BACKEND))
    (root / "etc").mkdir(exist_ok=True)
    (root / "etc" / "passwd").write_text("root:x:0:0::/:\n")
    (root / "etc" / "group").write_text("root:x:0:\n")
    return ["/nginx", "-e", "stderr", "-p", "/", "-c", "nginx.conf"]


def proxy(folder: Path, backend_port: int, idle_connections: int) -> AbstractContextManager[Server]:
    return _proxy(folder, backend_port, idle_connections, protocols="", tls="")


def http2_proxy(
    folder: Path, backend_port: int, idle_connections: int, pair: Identity | None
) -> AbstractContextManager[Server]:
    """With TLS if it is given a `pair`. It speaks HTTP/1.1 to the backend, as Troupe does."""
    tls = TLS.substitute(certificate=pair.certificate, key=pair.key) if pair else ""
    protocols = "ssl http2" if pair else "http2"
    return _proxy(folder, backend_port, idle_connections, protocols=protocols, tls=tls)


def _proxy(
    folder: Path, backend_port: int, idle_connections: int, **listener: str
) -> AbstractContextManager[Server]:
    port = free_port()
    servers = PROXY.substitute(
        listener, port=port, backend_port=backend_port, idle_connections=idle_connections
    )
    (folder / "nginx.conf").write_text(CONFIG.substitute(servers=servers))
    return serving([executable(), "-e", "stderr", "-p", folder, "-c", "nginx.conf"], port, folder)
