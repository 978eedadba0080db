#!/usr/bin/python3
"""Fit the compute model to the published steps in measurements/steps/, with `collsim calibrate`.

Writes data/compute-profile.json, which the next build takes in, and the figures in docs/training-step.md.
Each source is also predicted by a fit that left it out, and those errors set the interval.
"""

import argparse
import json
import math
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


def collsim(*arguments: object, form: str = "--format=json") -> Json:
    command = [str(part) for part in (COLLSIM, *arguments, form)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(done.stderr)
    return dict(json.loads(done.stdout))


def four_in_five(errors: list[tuple[str, float]]) -> float:
    """What four in five errors stay below, where each source counts alike."""
    sources, values = zip(*sorted(errors, key=lambda error: error[1]), strict=True)
    shares = np.cumsum([1 / sources.count(source) for source in sources]) / len(set(sources))
    return float(np.interp(0.8, shares, values))


def spreads(cases: list[Json], fit: Json, scratch: Path) -> dict[str, float]:
    """What puts four in five inside the interval: of the steps with experts, and of each family's dense ones.

    A family has few sources, so it gets at least what all dense steps need."""
    reach = json.loads((ROOT / "data/error-model.json").read_text())
    families = {gpu["name"]: gpu["family"] for gpu in collsim("presets")["gpus"]}
    needed = defaultdict(list)
    for case, measurement in zip(cases, fit["measurements"], strict=True):
        scenario, workload = (json.dumps(case[key]) for key in ("scenario", "workload"))
        step = collsim("step", scenario, workload, "--profile", scratch / "fit.json")
        part = collsim("export", scenario, form="--to=scenario")["node"]["gpu"]
        # A bubble grows with the passes that cause it.
        share = step["compute_ms"] / (step["step_ms"] - step["bubble_ms"])
        (row,) = measurement["rows"]
        error = math.log(row["measured_us"] / row["held_out_us"])
        name = "compute.expert_spread" if step["parallel"]["ep"] > 1 else f"compute.{families[part]}.spread"
        needed[name].append(
            (measurement["site"], abs(error) / reach["above" if error > 0 else "below"] / share)
        )
    dense = [error for name, own in needed.items() if name.endswith(".spread") for error in own]
    return {name: max(four_in_five(dense), four_in_five(own)) for name, own in needed.items()}


def figures(sources: list[Json], fit: Json) -> str:
    lines = ["| Source | Steps | Fitted | Source left out |", "| --- | --- | --- | --- |"]
    for source in sources:
        cells = [f"[{source['site']}]({source['source']})", str(len(source["cases"]))]
        own = [each["error"] for each in fit["measurements"] if each["site"] == source["site"]]
        for column in ("after", "held_out"):
            errors = sorted(error[column]["all"] for error in own)
            cells.append(f"{np.median(errors):.1%} / {errors[int(0.9 * (len(errors) - 1))]:.1%}")
        lines.append("| " + " | ".join(cells) + " |")
    return "\n".join(lines)


def refit(root: Path, scratch: Path) -> None:
    files = sorted((root / "measurements/steps").glob("*.json"))
    sources = [json.loads(path.read_text()) for path in files]
    table = {row["name"]: row for row in collsim("calibrate", "--list")["parameters"]}
    kept = [name for name in table if not name.startswith("compute.")]
    flags = ["--from-scratch", "--folds", len(files), "--output", scratch / "fit.json"]
    fit = collsim("calibrate", "--from", *files, "--keep", *kept, *flags)

    found = {row["name"]: row["new"] for row in fit["parameters"] if row["status"] == "fitted"}
    found |= spreads([case for source in sources for case in source["cases"]], fit, scratch)
    parameters = {
        name: {"value": float(f"{value:.4g}"), "unit": table[name]["unit"]}
        for name, value in sorted(found.items())
    }
    profile = {"version": 1, "fitted_from": ["measurements/steps"], "parameters": parameters}
    (root / "data/compute-profile.json").write_text(json.dumps(profile, indent=1) + "\n")
    sites = {row["name"]: row["sites"] for row in fit["parameters"] if row["sites"]}
    (root / "data/compute-sites.json").write_text(json.dumps(sites, indent=1) + "\n")
    text = figures(sources, fit)
    page = root / "docs/training-step.md"
    block = re.compile(r"(?<=<!-- figures: steps -->\n).*?(?=<!-- end -->)", re.DOTALL)
    page.write_text(block.sub(lambda _: text + "\n", page.read_text()))
    print(text)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--root", type=Path, default=ROOT, help="where measurements/, data/ and docs/ are")
    with tempfile.TemporaryDirectory() as folder:
        refit(parser.parse_args().root, Path(folder))
