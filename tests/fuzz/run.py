"""python -m tests.fuzz.run table|tensors|model_file SECONDS, with atheris installed.

It goes on after a finding, and prints the shortest input for each place that raised.
"""

import sys
import tempfile
import traceback
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["ptarl_core", "app"], enable_loader_override=False):
    from tests.fuzz import targets


def main(name, seconds):
    target, shortest = getattr(targets, name), {}

    @atheris.instrument_func
    def attempt(data):
        try:
            target(data)
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            frame = [f for f in frames if "site-packages" not in f.filename][-1]
            place = f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}"
            if len(data) < shortest.get(place, 1e9) / 2:
                shortest[place] = len(data)
                print("FOUND", place, str(error)[:100], data, flush=True)

    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(targets.SEEDS[target]):
            Path(corpus, str(number)).write_bytes(seed)
            target(seed)
        options = [f"-max_total_time={seconds}", "-max_len=600", "-seed=1", "-rss_limit_mb=4096"]
        atheris.Setup([sys.argv[0], corpus, f"-artifact_prefix={corpus}/", *options], attempt)
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
