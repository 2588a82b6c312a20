"""Starts the Go runtime. Installed as server.py, beside lib/ and site-packages/."""

import os
import sys

if __name__ == "__main__":
    home = os.path.dirname(os.path.abspath(__file__))
    sys.path += [os.path.join(home, "lib"), os.path.join(home, "site-packages")]

    from troupe_go.main import main

    main()
