#!/usr/bin/python3
"""Fit the experts.* parameters to DeepEP's times in measurements/experts/, with `collsim calibrate`.

Writes data/experts-profile.json, which the next build takes in, and the figures in docs/experts.md.
Each number of nodes is also predicted by a fit that left it out.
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


def fit(source: Json, curves: list[Json], scratch: Path) -> Json:
    (scratch / "curves.json").write_text(json.dumps(source | {"curves": curves}))
    names = [row["name"] for row in collsim("calibrate", "--list")["parameters"]]
    kept = [name for name in names if not name.startswith("experts.")]
    (scratch / "fit.json").unlink(missing_ok=True)
    flags = ["--from-scratch", "--output", scratch / "fit.json"]
    return collsim("calibrate", "--from", scratch / "curves.json", "--keep", *kept, *flags)


def errors_by_mode(source: Json, curves: list[Json], scratch: Path) -> dict[str, list[float]]:
    """With the last fit."""
    errors = defaultdict(list)
    for curve in curves:
        sizes, times = zip(*curve["rows"], strict=True)
        job = curve["scenario"]["job"] | {"sizes": sizes}
        (scratch / "job.json").write_text(json.dumps(source["scenario"] | curve["scenario"] | {"job": job}))
        rows = collsim("simulate", scratch / "job.json", "--profile", scratch / "fit.json")["results"]
        errors[job["experts"]["mode"]] += [
            abs(row["time_us"] / time - 1) for row, time in zip(rows, times, strict=True)
        ]
    return errors


def figures(fitted: dict[str, list[float]], left_out: dict[str, list[float]]) -> str:
    lines = ["| Mode | Times | Fitted | Its number of nodes left out |", "| --- | --- | --- | --- |"]
    for mode, errors in fitted.items():
        cells = [f"{np.median(each):.1%} / {np.quantile(each, 0.9):.1%}" for each in (errors, left_out[mode])]
        lines.append(f"| `{mode}` | {len(errors)} | {' | '.join(cells)} |")
    return "\n".join(lines)


def refit(root: Path, scratch: Path) -> None:
    source = json.loads((root / "measurements/experts/aic-deepep.json").read_text())
    curves = source["curves"]
    left_out = defaultdict(list)
    for nodes in sorted({curve["scenario"]["nodes"] for curve in curves}):
        own = [curve for curve in curves if curve["scenario"]["nodes"] == nodes]
        fit(source, [curve for curve in curves if curve not in own], scratch)
        for mode, errors in errors_by_mode(source, own, scratch).items():
            left_out[mode] += errors

    rows = [row for row in fit(source, curves, scratch)["parameters"] if row["name"].startswith("experts.")]
    parameters = {
        row["name"]: {"value": float(f"{row['new']:.4g}"), "unit": row["unit"]}
        for row in rows
        if row["status"] == "fitted"
    }
    profile = {"version": 1, "fitted_from": ["measurements/experts"], "parameters": parameters}
    sites = {row["name"]: row["sites"] for row in rows if row["sites"]}
    for name, value in (("profile", profile), ("sites", sites)):
        (root / f"data/experts-{name}.json").write_text(json.dumps(value, indent=1) + "\n")
    text = figures(errors_by_mode(source, curves, scratch), left_out)
    page = root / "docs/experts.md"
    block = re.compile(r"(?<=<!-- figures: experts -->\n).*?(?=<!-- end -->)", re.DOTALL)
    page.write_text(block.sub(lambda _: text + "\n", page.read_text()))
    print(text)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--root", type=Path, default=ROOT, help="where measurements/, data/ and docs/ are")
    with tempfile.TemporaryDirectory() as folder:
        refit(parser.parse_args().root, Path(folder))
