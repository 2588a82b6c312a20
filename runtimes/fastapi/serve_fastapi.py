"""Starts the FastAPI runtime. Installed as server.py, beside lib/ and site-packages/."""

import gc
import os
import sys

if __name__ == "__main__":
    home = os.path.dirname(os.path.abspath(__file__))
    sys.path += [os.path.join(home, "lib"), os.path.join(home, "site-packages")]

    # Imports create little garbage, so collecting only slows them. `main` enables the collector.
    gc.disable()
    from troupe_fastapi.main import main

    main()
elif __name__ == "__mp_main__":  # multiprocessing runs this file in each process that it spawns.
    from troupe_python.child import prepare_child

    prepare_child()
