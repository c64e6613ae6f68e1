"""What `ptarl worker` and the embedded service start."""

import argparse
import sys

from app.errors import ServiceError, SetupError
from ptarl_core.errors import PTaRLError
from worker.process import run

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="ptarl worker")
    parser.add_argument("--queues")
    parser.add_argument("--supervised", action="store_true")
    arguments = parser.parse_args()
    try:
        sys.exit(run(arguments.queues, supervised=arguments.supervised))
    except (SetupError, ServiceError, PTaRLError) as error:
        sys.exit(f"Error: {error}")
