#!/usr/bin/python3
"""Fit the experts.* parameters to DeepEP's times in measurements/experts/, with `collsim calibrate`.

Writes data/experts-profile.json, which the next build takes in, and the figures in docs/experts.md.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
COLLSIM = os.environ.get("COLLSIM", ROOT / "build/collsim")

Json = dict[str, Any]


def collsim(*arguments: object) -> Json:
    command = [str(part) for part in (COLLSIM, *arguments, "--format=json")]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(done.stderr)
    return dict(json.loads(done.stdout))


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
    names = [row["name"] for row in collsim("calibrate", "--list")["parameters"]]
    kept = [name for name in names if not name.startswith("experts.")]
    fit = collsim(
        "calibrate", "--from", file, "--keep", *kept, "--from-scratch", "--output", scratch / "fit.json"
    )
    rows = [row for row in fit["parameters"] if row["status"] in ("fitted", "confirmed")]
    parameters = {row["name"]: {"value": float(f"{row['new']:.4g}"), "unit": row["unit"]} for row in rows}
    profile = {"version": 1, "fitted_from": ["measurements/experts"], "parameters": parameters}
    for name, value in (("profile", profile), ("sites", {row["name"]: row["sites"] for row in rows})):
        (root / f"data/experts-{name}.json").write_text(json.dumps(value, indent=1) + "\n")
    text = figures(json.loads(file.read_text()), scratch)
    page = root / "docs/experts.md"
    block = re.compile(r"(?<=<!-- figures: experts -->\n).*?(?=<!-- end -->)", re.DOTALL)
    page.write_text(block.sub(lambda _: text + "\n", page.read_text()))
    print(text)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--root", type=Path, default=ROOT, help="where measurements/, data/ and docs/ are")
    with tempfile.TemporaryDirectory() as folder:
        refit(parser.parse_args().root, Path(folder))
