"""What `ptarl worker` and the embedded service start."""

import argparse
import os
import sys

from app.errors import ServiceError, SetupError
from ptarl_core.base import limit_threads
from ptarl_core.errors import PTaRLError

if __name__ == "__main__":
    # OpenMP's threads spin for milliseconds while they wait for each other. When another process
    # wants a core, that makes training tens of times slower. It reads this as torch loads.
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")
    # On a GPU torch would compile some kernels on first use, and fail with no C compiler.
    os.environ.setdefault("TORCH_DISABLE_NATIVE_JIT", "1")
    limit_threads()
    from worker.process import run

    parser = argparse.ArgumentParser(prog="ptarl worker")
    parser.add_argument("--queues")
    parser.add_argument("--supervised", action="store_true")
    arguments = parser.parse_args()
    try:
        sys.exit(run(arguments.queues, supervised=arguments.supervised))
    except (SetupError, ServiceError, PTaRLError) as error:
        sys.exit(f"Error: {error}")
