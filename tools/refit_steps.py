#!/usr/bin/python3
"""Fit the compute model to the published steps in measurements/steps/.

Writes data/compute-profile.json, which the next build takes in, and the figures in docs/training-step.md.
Each source is also predicted by a fit that left it out, and those errors set the interval.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
# The error in a step's logarithm beyond which a row counts less, as in a Cauchy distribution.
ROW_ERROR = 0.05
# Rows of one source share their software, so together they count as at most this many.
ROWS_PER_SOURCE = 10

Values = dict[str, float]


@dataclass(frozen=True)
class Step:
    source: str
    case: dict[str, Any]


@dataclass(frozen=True)
class Prediction:
    source: str
    family: str
    # ln(measured / predicted), and the slope of ln(predicted) in the logarithm of each parameter.
    error: float
    slopes: Values
    compute_share: float


class Collsim:
    def __init__(self, program: Path, folder: Path) -> None:
        self.program, self.folder = program, folder
        listed = self.run("calibrate", "--list")["parameters"]
        self.parameters = {row["name"]: row for row in listed if row["name"].startswith("compute.")}
        self.families = {gpu["name"]: gpu["family"] for gpu in self.run("presets")["gpus"]}

    @staticmethod
    def read(path: str) -> Any:  # noqa: ANN401
        return json.loads((ROOT / path).read_text())

    def run(self, *arguments: object) -> dict[str, Any]:
        command = [str(part) for part in (self.program, *arguments, "--format", "json")]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            sys.exit(done.stderr)
        result: dict[str, Any] = json.loads(done.stdout)
        return result

    def saved(self, name: str, content: object) -> Path:
        path = self.folder / name
        path.write_text(json.dumps(content))
        return path

    def predict(self, step: Step, values: Values) -> Prediction:
        files = [self.saved(f"{key}.json", step.case[key]) for key in ("scenario", "workload")]
        result = self.run("step", *files, "--profile", self.saved("profile.json", {"parameters": values}))
        node = step.case["scenario"]["node"]
        family = self.families[
            node.get("gpu") or self.read(f"data/presets/{node['preset']}.json")["node"]["gpu"]
        ]
        # A bubble grows with the passes that cause it.
        passes = result["step_ms"] - result["bubble_ms"]
        parts = result["compute_parts_ms"]
        lag = values["compute.speed_variation"] * np.sqrt(2 * np.log(result["ranks"]))
        slopes = {
            f"compute.{family}.matmul_efficiency": -parts["matmul"] / passes,
            f"compute.{family}.attention_efficiency": -parts["attention"] / passes,
            f"compute.{family}.memory_efficiency": -parts["memory"] / passes,
            "compute.kernel_gap": parts["kernels"] / passes,
            "compute.speed_variation": lag / (1 + lag) * sum(parts.values()) / passes,
        }
        error = float(np.log(step.case["step_ms"] / result["step_ms"]))
        return Prediction(step.source, family, error, slopes, result["compute_ms"] / passes)


def improved(values: Values, predictions: list[Prediction], table: dict[str, Any]) -> Values:
    """The most probable values, if each step is linear in the parameters' logarithms around `values`."""
    names = sorted({name for each in predictions for name, slope in each.slopes.items() if slope})
    slopes = np.array([[each.slopes.get(name, 0) for name in names] for each in predictions])
    errors = np.array([each.error for each in predictions])
    rows = Counter(each.source for each in predictions)
    weights = np.array([min(1, ROWS_PER_SOURCE / rows[each.source]) for each in predictions]) / ROW_ERROR**2
    to_prior = np.log([table[name]["prior"] / values[name] for name in names])
    firmness = np.array([table[name]["spread"] for name in names]) ** -2.0
    ceilings = np.log([(1 if "efficiency" in name else np.inf) / values[name] for name in names])
    move = np.zeros(len(names))
    for _ in range(100):
        trust = weights / (1 + ((errors - slopes @ move) / ROW_ERROR) ** 2 / 4)
        normal = slopes.T @ (trust[:, None] * slopes) + np.diag(firmness)
        gradient = slopes.T @ (trust * errors) + firmness * to_prior
        # One parameter at a time, so that each can stop at its ceiling.
        for i in range(len(names)):
            move[i] = min(ceilings[i], move[i] + (gradient[i] - normal[i] @ move) / normal[i, i])
    moved = {name: float(f"{values[name] * np.exp(by):.4g}") for name, by in zip(names, move, strict=True)}
    return {name: moved.get(name, table[name]["prior"]) for name in values}


def spreads(held_out: list[Prediction], reach: dict[str, float]) -> Values:
    """Per family, what puts four in five inside the interval: of its own rows, and at least of all rows."""

    def covering(rows: list[Prediction]) -> float:
        needed = [
            abs(row.error) / reach["above" if row.error > 0 else "below"] / row.compute_share for row in rows
        ]
        return float(f"{np.quantile(needed, 0.8):.3g}")

    families = sorted({row.family for row in held_out})
    own = {family: covering([row for row in held_out if row.family == family]) for family in families}
    return {f"compute.{family}.spread": max(spread, covering(held_out)) for family, spread in own.items()}


def error_text(predictions: list[Prediction], source: str) -> str:
    errors = sorted(abs(np.expm1(-each.error)) for each in predictions if each.source == source)
    return f"{np.median(errors):.1%} / {errors[int(0.9 * (len(errors) - 1))]:.1%}"


def figures(sources: list[dict[str, Any]], fitted: list[Prediction], held_out: list[Prediction]) -> str:
    lines = ["| Source | Steps | Fitted | Source left out |", "| --- | --- | --- | --- |"]
    for source in sources:
        errors = [error_text(predictions, source["site"]) for predictions in (fitted, held_out)]
        cells = [f"[{source['site']}]({source['source']})", str(len(source["cases"])), *errors]
        lines.append("| " + " | ".join(cells) + " |")
    return "\n".join(lines)


def refit(collsim: Collsim, root: Path, rounds: int) -> None:
    sources = [json.loads(path.read_text()) for path in sorted((root / "measurements/steps").glob("*.json"))]
    steps = [Step(source["site"], case) for source in sources for case in source["cases"]]
    table = collsim.parameters
    values = {name: row["value"] for name, row in table.items() if row["spread"] > 0}
    fitted = [collsim.predict(step, values) for step in steps]
    for _ in range(rounds):
        values = improved(values, fitted, table)
        fitted = [collsim.predict(step, values) for step in steps]

    held_out = []
    for source in sources:
        others = improved(values, [each for each in fitted if each.source != source["site"]], table)
        held_out += [collsim.predict(step, others) for step in steps if step.source == source["site"]]

    moved = {name: value for name, value in values.items() if value != table[name]["prior"]}
    found = moved | spreads(held_out, collsim.read("data/error-model.json"))
    parameters = {
        name: {"value": value, "unit": table[name]["unit"]} for name, value in sorted(found.items())
    }
    profile = {"version": 1, "fitted_from": ["measurements/steps"], "parameters": parameters}
    (root / "data/compute-profile.json").write_text(json.dumps(profile, indent=1) + "\n")
    text = figures(sources, fitted, held_out)
    page = root / "docs/training-step.md"
    block = re.compile(r"(?<=<!-- figures: steps -->\n).*?(?=<!-- end -->)", re.DOTALL)
    page.write_text(block.sub(lambda _: text + "\n", page.read_text()))
    print(text)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    program = os.environ.get("COLLSIM", ROOT / "build/collsim")
    parser.add_argument("--collsim", type=Path, default=program, help="the program that predicts")
    parser.add_argument("--root", type=Path, default=ROOT, help="where measurements/, data/ and docs/ are")
    parser.add_argument("--rounds", type=int, default=2, help="how often the fit starts from new predictions")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        refit(Collsim(arguments.collsim, Path(folder)), arguments.root, arguments.rounds)
    return 0


if __name__ == "__main__":
    sys.exit(main())
