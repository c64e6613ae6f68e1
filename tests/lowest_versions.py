"""Prints pip constraints that hold each dependency to the floor of its range in pyproject.toml."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
for requirement in project["dependencies"]:
    found = re.fullmatch(r"([\w.-]+)(?:\[.*\])?[>=]=([\w.]+)[^;]*(;.*)?", requirement)
    if not found:
        raise SystemExit(f"Give {requirement!r} a lowest version, with >= or ==.")
    print("{}=={}{}".format(*found.groups("")))
