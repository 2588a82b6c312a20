"""What is left of the runtime once Go serves: it ends with the function, and the function with it.

It runs as a script, with the function's process id as its argument and its signals blocked.
"""

import os
import signal
import sys

if __name__ == "__main__":
    function = int(sys.argv[1])
    while True:
        ended, status = os.waitpid(-1, os.WNOHANG)
        if ended == function:
            code = os.waitstatus_to_exitcode(status)
            os._exit(code if code >= 0 else 128 - code)
        awaited = {signal.SIGTERM, signal.SIGINT, signal.SIGCHLD}
        if not ended and signal.sigwait(awaited) != signal.SIGCHLD:
            os.kill(function, signal.SIGKILL)
            os.waitpid(function, 0)
            os._exit(0)
