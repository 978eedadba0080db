"""Fit one family of parameters and write it into the tree, for refit_steps.py and refit_experts.py."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
COLLSIM = os.environ.get("COLLSIM", ROOT / "build/collsim")

Json = dict[str, Any]


def collsim(*arguments: object, form: str = "--format=json") -> Json:
    command = [str(part) for part in (COLLSIM, *arguments, form)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(done.stderr)
    return dict(json.loads(done.stdout))


def fit_family(family: str, files: list[Path], profile: Path, *flags: object) -> Json:
    """Fits the parameters whose names begin with `family`, from their priors."""
    names = [row["name"] for row in collsim("calibrate", "--list")["parameters"]]
    kept = [name for name in names if not name.startswith(f"{family}.")]
    return collsim(
        "calibrate", "--from", *files, "--keep", *kept, "--from-scratch", "--output", profile, *flags
    )


def write_family(root: Path, family: str, source: str, values: dict[str, float], fit: Json) -> None:
    units = {row["name"]: row["unit"] for row in collsim("calibrate", "--list")["parameters"]}
    parameters = {
        name: {"value": float(f"{value:.4g}"), "unit": units[name]} for name, value in values.items()
    }
    profile = {"version": 1, "fitted_from": [source], "parameters": parameters}
    sites = {row["name"]: row["sites"] for row in fit["parameters"] if row["sites"]}
    for name, value in (("profile", profile), ("sites", sites)):
        (root / f"data/{family}-{name}.json").write_text(json.dumps(value, indent=1) + "\n")


def write_figures(page: Path, name: str, text: str) -> None:
    block = re.compile(rf"(?<=<!-- figures: {name} -->\n).*?(?=<!-- end -->)", re.DOTALL)
    page.write_text(block.sub(lambda _: text + "\n", page.read_text()))
    print(text)


def main(description: str | None, refit: Callable[[Path, Path], None]) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--root", type=Path, default=ROOT, help="where measurements/, data/ and docs/ are")
    with tempfile.TemporaryDirectory() as folder:
        refit(parser.parse_args().root, Path(folder))
