#!/usr/bin/python3
"""Fit the compute model to the published steps in measurements/steps/, with `collsim calibrate`.

Writes data/compute-profile.json, which the next build takes in, and the figures in docs/training-step.md.
Each source is also predicted by a fit that left it out, and those errors set the interval.
"""

import json
import math
from collections import defaultdict
from pathlib import Path

import numpy as np

from refitting import ROOT, Json, collsim, fit_family, main, write_family, write_figures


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
            errors = [error[column]["all"] for error in own]
            cells.append(f"{np.median(errors):.1%} / {np.quantile(errors, 0.9):.1%}")
        lines.append("| " + " | ".join(cells) + " |")
    return "\n".join(lines)


def refit(root: Path, scratch: Path) -> None:
    files = sorted((root / "measurements/steps").glob("*.json"))
    sources = [json.loads(path.read_text()) for path in files]
    # The two sources with experts differ twofold in this, so only a user's own steps should set it.
    flags = ["--keep", "compute.expert_slowdown", "--folds", len(files)]
    fit = fit_family("compute", files, scratch / "fit.json", *flags)
    found = {row["name"]: row["new"] for row in fit["parameters"] if row["status"] == "fitted"}
    found |= spreads([case for source in sources for case in source["cases"]], fit, scratch)
    write_family(root, "compute", "measurements/steps", dict(sorted(found.items())), fit)
    write_figures(root / "docs/training-step.md", "steps", figures(sources, fit))


if __name__ == "__main__":
    main(__doc__, refit)
