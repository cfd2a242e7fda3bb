"""Prints the oldest versions that pyproject.toml allows, of the dependencies and of the `test` extra."""

import re
from pathlib import Path

# Python 3.10 has no tomllib.
text = (Path(__file__).parents[1] / "pyproject.toml").read_text()
for requirements in re.findall(r"^(?:dependencies|test) = \[(.*?)\]$", text, re.MULTILINE | re.DOTALL):
    for name, version in re.findall(r'"([^"<>=]+)>=([\d.]+)', requirements):
        print(f"{name}=={version}")
