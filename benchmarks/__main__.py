"""`python -m benchmarks [NAME ...]` measures, and rewrites the tables in docs/benchmarks.md."""

import re
import sys
from importlib import import_module
from pathlib import Path

# Those that measure memory come first, because a child process inherits its parent's peak.
NAMES = ["limits", "speed", "interfaces"]
NAMES += ["random_studies", "coverage", "rules", "audits", "targeting", "scheduling", "households", "rollouts"]
PAGE = Path(__file__).parent.parent / "docs" / "benchmarks.md"

for name in sys.argv[1:] or NAMES:
    for key, table in import_module(f"benchmarks.{name}").main():
        print(f"\n{key}\n{table}", flush=True)
        before, marked, after = PAGE.read_text("utf-8").partition(f"<!-- {key} -->\n")
        if marked:
            PAGE.write_text(before + marked + table + "\n" + re.sub(r"\A(\|.*\n)*", "", after), "utf-8")
