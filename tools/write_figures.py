#!/usr/bin/python3
"""Rewrite the accuracy figures in the README and the docs, and draw docs/accuracy.png.

tools/refit calls this. A block stands between "<!-- figures: NAME -->" and "<!-- end -->".
"""

import argparse
import json
import re
import textwrap
from pathlib import Path
from statistics import mean, median
from typing import Any

from collsim_plot import measured
from collsim_plot.measured import Measurement

PAGES = ("README.md", "docs/accuracy.md")
BLOCK = re.compile(r"(<!-- figures: ([\w-]+) -->\n).*?(<!-- end -->)", re.DOTALL)
LARGEST = {"small": 256 << 10, "middle": (128 << 20) - 1, "large": float("inf")}
HEADINGS = ("up to 256 KiB", "in between", "128 MiB and up")


def rows_in(curve: Measurement, band: str) -> list[dict[str, Any]]:
    return [row for row in curve["rows"] if band == next(b for b in LARGEST if row["bytes"] <= LARGEST[b])]


def percent(share: float) -> str:
    return f"{share:.1%}" if share < 0.2 else f"{share:.0%}"


def error_cells(curves: list[Measurement], key: str) -> list[str]:
    cells = []
    for band in LARGEST:
        errors = sorted(curve["error"][key][band] for curve in curves if band in curve["error"].get(key, {}))
        if not errors:
            cells.append("")
            continue
        tail = max(errors[(len(errors) - 1) * 9 // 10], median(errors))
        cells.append(f"{percent(median(errors))} / {percent(tail)}")
    return cells


def coverage_cells(curves: list[Measurement], key: str) -> list[str]:
    cells = []
    for band in LARGEST:
        shares, widths = [], []
        for curve in curves:
            if rows := [(row["measured_us"], *row[f"{key}_interval_us"]) for row in rows_in(curve, band)]:
                shares.append(mean(lower <= time <= upper for time, lower, upper in rows))
                widths.append(median(upper / lower for _, lower, upper in rows))
        cells.append(f"{mean(shares):.0%} at {median(widths):.2f}" if shares else "")
    return cells


def table(head: list[str], rows: list[list[str]]) -> str:
    return "".join(f"| {' | '.join(cells)} |\n" for cells in [head, ["---"] * len(head), *rows])


def paragraph(text: str) -> str:
    return textwrap.fill(text, 120, break_on_hyphens=False) + "\n"


def count(curves: list[Measurement]) -> str:
    return f"{len(curves)} curves from {len(measured.by_site(curves))} sites"


def unseen_curves(refit: dict[str, Any], accuracy: dict[str, Any]) -> list[Measurement]:
    """Each curve that was left out of a fit, with the predictions of both results."""
    built_in = {curve["name"]: curve for curve in accuracy["measurements"]}
    curves = [curve for curve in refit["measurements"] if "held_out" in curve["error"]]
    for curve in curves:
        other = built_in[curve["name"]]
        curve["error"] |= other["error"]
        curve["rows"] = [ours | theirs for ours, theirs in zip(curve["rows"], other["rows"], strict=True)]
    return curves


def error_model_block(model: dict[str, Any]) -> str:
    spreads = ", ".join(f"`{source}` {spread:.1%}" for source, spread in model["spreads"].items())
    wider = (1 + model["unmeasured"]) ** 0.5
    return paragraph(
        f"The spreads are {spreads}. A path that no site has measured is {wider:.1f} times as wide. "
        f"An interval reaches {model['below']:.2f} combined spreads below the predicted time and "
        f"{model['above']:.2f} above it. Two variants of one machine share "
        f"{model['shared_if_alike']:.0%} of a path's variance if they have the same algorithm and protocol, "
        f"and {model['shared_otherwise']:.0%} if not."
    )


def blocks(curves: list[Measurement], model: dict[str, Any]) -> dict[str, str]:
    pcie = [curve for curve in curves if curve["pcie_server"]]
    nvlink = [curve for curve in curves if not curve["pcie_server"]]
    head = ["median / 90th percentile", *HEADINGS]
    everything = [f"All {count(curves)}", *error_cells(curves, "held_out")]
    on_pcie = [f"PCIe servers: {count(pcie)}", *error_cells(pcie, "held_out")]
    on_nvlink = [f"NVLink servers: {count(nvlink)}", *error_cells(nvlink, "held_out")]
    fitted = ["All, with the built-in fit, which has seen them", *error_cells(curves, "predicted")]
    nccl = ["NCCL's own estimate, where it has one", *error_cells(curves, "nccl_estimate")]
    coverage = [
        ["All, with the site left out", *coverage_cells(curves, "held_out")],
        ["NVLink servers", *coverage_cells(nvlink, "held_out")],
        ["PCIe servers", *coverage_cells(pcie, "held_out")],
        ["All, with the built-in fit", *coverage_cells(curves, "predicted")],
    ]
    return {
        "headline": table(head, [everything, on_pcie, nccl]),
        "errors": table(head, [everything, on_nvlink, on_pcie, fitted, nccl]),
        "coverage": table(["rows inside, at upper / lower", *HEADINGS], coverage),
        "error-model": error_model_block(model),
    }


def one_gpu_block(curves: list[Measurement]) -> str:
    rows = [
        [f"{len(own)} curves of `{site}`", *error_cells(own, "predicted")]
        for site, own in measured.by_site(curves).items()
    ]
    return table(["median / 90th percentile", *HEADINGS], rows)


def draw_summary(curves: list[Measurement], path: Path) -> None:
    labels = {
        "held_out": "collsim, with the site left out",
        "nccl_estimate": "NCCL's own estimate",
        "predicted": "collsim, fitted on all",
    }
    figure, axes = measured.error_summary(curves, labels)
    measured.add_legend(list(axes.values()))
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("refit", type=Path, help="the JSON of `collsim calibrate`, with sites left out")
    parser.add_argument("accuracy", type=Path, help="the JSON of `collsim accuracy`")
    parser.add_argument("one_gpu", type=Path, help="the same for measurements/one-gpu")
    parser.add_argument("--root", type=Path, default=Path(__file__).resolve().parents[1], help="the checkout")
    arguments = parser.parse_args()
    refit = json.loads(arguments.refit.read_text())
    curves = unseen_curves(refit, json.loads(arguments.accuracy.read_text()))
    texts = blocks(curves, refit["error_model"])
    texts["one-gpu"] = one_gpu_block(json.loads(arguments.one_gpu.read_text())["measurements"])
    for page in (arguments.root / name for name in PAGES):
        page.write_text(BLOCK.sub(lambda block: block[1] + texts[block[2]] + block[3], page.read_text()))
    draw_summary(curves, arguments.root / "docs/accuracy.png")
    print(texts["errors"], texts["coverage"], texts["one-gpu"], sep="\n", end="")


if __name__ == "__main__":
    main()
