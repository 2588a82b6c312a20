"""A runtime that passes every connection on to CALLEE_HOST and CALLEE_PORT, byte for byte.

It dies when that end hangs up.
"""

import os
import select
import socket
import threading
from contextlib import suppress


def relay(caller: socket.socket) -> None:
    address = (os.environ["CALLEE_HOST"], int(os.environ["CALLEE_PORT"]))
    with caller, socket.create_connection(address) as callee, suppress(ConnectionError):
        ends = {caller: callee, callee: caller}
        for end in ends:
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while True:
            for end in select.select(ends, [], [])[0]:
                if data := end.recv(65536):
                    ends[end].sendall(data)
                elif end is callee:
                    os._exit(1)
                else:
                    return


if __name__ == "__main__":
    listener = socket.create_server(("127.0.0.1", int(os.environ["PORT"])), backlog=1024)
    while True:
        threading.Thread(target=relay, args=(listener.accept()[0],), daemon=True).start()
