"""CPU time of `collsim place` for 64 of 1,000 hosts, on a 2:1 fabric with lost uplinks and flawed hosts.

Exits with 1 if a run takes longer than its target.
"""

import json
import random
import sys
import tempfile

from fat_tree_dump import fat_tree, ibnetdiscover
from process import settings, timed

MOST_SECONDS = 10
HOSTS = [f"gpu{number:04}" for number in range(1, 1001)]


def main() -> int:
    draw = random.Random(0)
    cables = fat_tree(len(HOSTS), oversubscription=2)
    lost = set(draw.sample(cables, 100))
    running = [
        {"hosts": HOSTS[first : first + 16], "job": {"collective": "alltoall"}, "size": "256M"}
        for first in range(8, 1000, 125)
    ]
    scattered = ["--free", ",".join(draw.sample(HOSTS, 300))]
    alltoall = ["--collective", "alltoall"]
    cases = {
        "all_reduce": [],
        "alltoall": alltoall,
        "all_reduce with static routing, 300 free": [*scattered, *settings(fabric_routing="static")],
        "alltoall with ECMP, 300 free": [*alltoall, *scattered, *settings(fabric_routing="ecmp")],
        "alltoall beside 8 jobs": [*alltoall, "--beside", json.dumps({"version": 1, "jobs": running})],
    }
    print("| job | CPU time | trials | busbw | on the first free hosts | ideal |\n" + "| --- " * 6 + "|")
    longest = 0.0
    with tempfile.NamedTemporaryFile("w") as dump:
        print(ibnetdiscover([cable for cable in cables if cable not in lost]), file=dump, flush=True)
        for name, flags in cases.items():
            result, seconds = timed("place", "dgx-h100", "--fabric", dump.name, "--nodes", 64, *flags)
            longest = max(longest, seconds)
            rates = (f"{result[f'{key}busbw_GBps']:.1f}" for key in ("", "first_free_", "ideal_"))
            print(f"| {name} | {seconds:.1f} s | {result['trials']} | {' | '.join(rates)} |", flush=True)
    return int(longest > MOST_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
