#!/usr/bin/python3
"""Fit the experts.* parameters to DeepEP's times in measurements/experts/, with `collsim calibrate`.

Writes data/experts-profile.json, which the next build takes in, and the figures in docs/experts.md.
"""

import json
from collections import defaultdict
from pathlib import Path

import numpy as np

from refitting import Json, collsim, fit_family, main, write_family, write_figures


def figures(source: Json, scratch: Path) -> str:
    errors = defaultdict(list)
    for curve in source["curves"]:
        sizes, times = zip(*curve["rows"], strict=True)
        job = curve["scenario"]["job"] | {"sizes": sizes}
        (scratch / "job.json").write_text(json.dumps(source["scenario"] | curve["scenario"] | {"job": job}))
        rows = collsim("simulate", scratch / "job.json", "--profile", scratch / "fit.json")["results"]
        for row, time in zip(rows, times, strict=True):
            errors[row["mode"]].append(abs(row["time_us"] / time - 1))
    lines = ["| Mode | Times | Median error | 90th percentile |", "| --- | --- | --- | --- |"]
    for mode, each in errors.items():
        lines.append(f"| `{mode}` | {len(each)} | {np.median(each):.1%} | {np.quantile(each, 0.9):.1%} |")
    return "\n".join(lines)


def refit(root: Path, scratch: Path) -> None:
    file = root / "measurements/experts/aic-deepep.json"
    fit = fit_family("experts", [file], scratch / "fit.json")
    found = {row["name"]: row["new"] for row in fit["parameters"] if row["status"] in ("fitted", "confirmed")}
    write_family(root, "experts", "measurements/experts", found, fit)
    write_figures(root / "docs/experts.md", "experts", figures(json.loads(file.read_text()), scratch))


if __name__ == "__main__":
    main(__doc__, refit)
