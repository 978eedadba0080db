#!/usr/bin/python3
"""Time `collsim plan` on every preset and on very large clusters, in CPU time net of start-up.

Exits with 1 if a target is missed.
"""

import re
import sys

from process import ROOT, run

PRESET_MS = 50
LARGE_MS = 1000
LARGE = [("dgx-h100", 16384), ("gb200-nvl72", 32768)]
REPEATS = 5


def best_ms(*arguments: object) -> float:
    return 1000 * min(run(*arguments)[1] for _ in range(REPEATS))


def main() -> int:
    cases = []
    for path in sorted((ROOT / "data/presets").glob("*.json")):
        has_nic = re.search(r'"nic\d', path.read_text())
        cases += [(path.stem, nodes, PRESET_MS) for nodes in ((1, 2, 36) if has_nic else (1,))]
    cases += [(preset, nodes, LARGE_MS) for preset, nodes in LARGE]
    met = True
    for preset, nodes, target in cases:
        took = best_ms("plan", preset, "--nodes", nodes) - best_ms("--version")
        met &= took <= target
        print(f"{preset:12} {nodes:6} nodes {max(took, 0):6.0f} ms (target {target})")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
