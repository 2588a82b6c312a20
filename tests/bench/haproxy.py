"""HAProxy, the second proxy that Troupe is compared with."""

from contextlib import AbstractContextManager
from pathlib import Path
from string import Template

from harness.binary import REPOSITORY
from harness.servers import Server, free_port, serving

EXECUTABLE = REPOSITORY / "build" / "tools" / "haproxy" / "usr" / "sbin" / "haproxy"

# One thread that logs nothing, and shares its backend connections among all clients.
CONFIG = Template("""
global
  nbthread 1
  maxconn 1024
listen proxy
  bind 127.0.0.1:$port
  mode http
  timeout connect 10s
  timeout client 60s
  timeout server 60s
  http-reuse always
  server backend 127.0.0.1:$backend_port pool-max-conn $idle_connections
""")


def proxy(folder: Path, backend_port: int, idle_connections: int) -> AbstractContextManager[Server]:
    port = free_port()
    (folder / "haproxy.cfg").write_text(
        CONFIG.substitute(port=port, backend_port=backend_port, idle_connections=idle_connections)
    )
    return serving([EXECUTABLE, "-db", "-f", "haproxy.cfg"], port, folder)
