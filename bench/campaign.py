#!/usr/bin/python3
"""CPU time of `collsim compare` on all 2,016 pairs of 64 hosts, one of which is slow.

Exits with 1 if that host is not the only suspect, or if the target is missed.
"""

from __future__ import annotations

import itertools
import json
import math
import random
import sys
import tempfile
from pathlib import Path

from causes import NOISE, Test, host_name, log_text, measure
from fat_tree_dump import fat_tree, ibnetdiscover
from process import run

HOSTS, SLOW_HOST = 64, 5
MOST_SECONDS = 10


def main() -> int:
    rng, missed = random.Random(0), False
    with tempfile.TemporaryDirectory() as scratch:
        logs, dump = Path(scratch, "logs"), Path(scratch, "fabric.txt")
        logs.mkdir()
        dump.write_text(ibnetdiscover(fat_tree(HOSTS, radix=32)))
        for pair in itertools.combinations(range(HOSTS), 2):
            test = Test("all_gather", pair)
            slowdown = math.exp(rng.gauss(0, NOISE)) * (1.5 if SLOW_HOST in pair else 1)
            text = log_text(test, measure("dgx-h100", test, None), slowdown)
            (logs / f"{pair[0]}_{pair[1]}.log").write_text(text)
        for name, flags in (("a planned fabric", []), ("a cabling dump", ["--fabric", str(dump)])):
            report = ["--format", "json", "--report", f"{scratch}/report.html"]
            output, seconds = run("compare", "dgx-h100", logs, *flags, *report)
            suspects = json.loads(output)["suspect_hosts"]
            print(f"with {name}: {seconds:.1f} CPU seconds (target {MOST_SECONDS}), suspects {suspects}")
            missed = missed or seconds > MOST_SECONDS or suspects != [host_name(SLOW_HOST)]
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
