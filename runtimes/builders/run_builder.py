"""Starts a builder's commands. This file is installed as main.py, beside lib/."""

import os
import sys

if __name__ == "__main__":
    sys.path.append(os.path.join(os.path.dirname(os.path.abspath(__file__)), "lib"))

    from troupe_builder.main import main

    main(sys.argv[1], sys.argv[2:])
