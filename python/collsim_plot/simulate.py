"""Bus bandwidth and time against size. A marker's shape is the algorithm and its fill the protocol."""

import math
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from . import style
from .results import PlotError, Result

Row = dict[str, Any]

MARKERS = {
    "Ring": "o",
    "Tree": "^",
    "CollNetDirect": "D",
    "CollNetChain": "p",
    "NVLS": "s",
    "NVLSTree": "v",
    "PAT": "X",
    "P2P": "h",
    "Symmetric": "P",
    "SymmetricNVLS": "*",
    "Schedule": "d",
}
FILLS = {"LL": "none", "LL128": "left", "Simple": "full"}
BAND_OPACITY = 0.15
BOUNDS_STYLE: dict[str, Any] = {"linestyle": ":", "linewidth": 0.8}
NCCL_STYLE: dict[str, Any] = {"linestyle": "--", "linewidth": 1}
INTERVAL_KEYS = {"time_us": "interval_us", "busbw_GBps": "interval_busbw_GBps"}


def marker_style(algorithm: str, protocol: str, colour: str) -> dict[str, Any]:
    return {"marker": MARKERS[algorithm], "fillstyle": FILLS[protocol], "color": colour, "linestyle": "none"}


def choice_of(row: Row) -> tuple[str, str]:
    return row["algorithm"], row["protocol"]


def drawable_rows(result: Result) -> list[Row]:
    rows = [row for row in result.data["results"] if row["bytes"] > 0]
    if not rows:
        raise PlotError(f"{result.file}: has no size above zero")
    return sorted(rows, key=lambda row: row["bytes"])


def draw_interval(axes: Axes, rows: list[Row], key: str, colour: str) -> None:
    """Results of release 0.1 have none."""
    lower, upper = zip(*(row.get(INTERVAL_KEYS[key], [row[key]] * 2) for row in rows), strict=True)
    sizes = [row["bytes"] for row in rows]
    if len(rows) == 1:
        axes.vlines(sizes, lower, upper, color=colour, alpha=BAND_OPACITY, linewidth=12)
    else:
        axes.fill_between(sizes, lower, upper, color=colour, alpha=BAND_OPACITY, linewidth=0)


def draw_curve(axes: Axes, rows: list[Row], key: str, colour: str) -> None:
    sizes = [row["bytes"] for row in rows]
    axes.plot(sizes, [row[key] for row in rows], color=colour, linewidth=1.2)
    for choice in sorted({choice_of(row) for row in rows}):
        points = [(row["bytes"], row[key]) for row in rows if choice_of(row) == choice]
        axes.plot(*zip(*points, strict=True), **marker_style(*choice, colour))
    draw_interval(axes, rows, key, colour)
    bounds = [row.get("bounds", {}).get(key, [math.nan] * 2) for row in rows]
    axes.plot(sizes, bounds, color=colour, **BOUNDS_STYLE)
    if "nccl_time_us" in rows[0]:
        nccl = [row["nccl_time_us"] if key == "time_us" else row[key] / row["speedup"] for row in rows]
        axes.plot(sizes, nccl, color=style.GREY, marker=".", **NCCL_STYLE)


def job_text(result: Result) -> str:
    return f"{result.data['collective']} on {result.data['ranks']:,} GPUs"


def choice_legend(rows: list[Row]) -> list[Any]:
    choices = dict.fromkeys(choice_of(row) for row in sorted(rows, key=lambda row: row["bytes"]))
    handles: list[Any] = [
        Line2D([], [], label=" ".join(choice), **marker_style(*choice, style.GREY)) for choice in choices
    ]
    if any("interval_us" in row for row in rows):
        handles.append(Patch(color=style.GREY, alpha=BAND_OPACITY, label="80% interval"))
    if any("bounds" in row for row in rows):
        handles.append(Line2D([], [], color=style.GREY, label="fast engine's bounds", **BOUNDS_STYLE))
    if any("nccl_time_us" in row for row in rows):
        handles.append(Line2D([], [], color=style.GREY, label="NCCL's own choice", **NCCL_STYLE))
    return handles


def draw(results: list[Result]) -> dict[str, Figure]:
    figure = style.new_figure(12, 4.8)
    busbw, time = figure.subplots(1, 2)
    one_job = len({job_text(result) for result in results}) == 1
    figure.suptitle(f"Simulated {job_text(results[0])}" if one_job else "Simulated collectives")

    curves = [drawable_rows(result) for result in results]
    for index, rows in enumerate(curves):
        draw_curve(busbw, rows, "busbw_GBps", style.colour(index))
        draw_curve(time, rows, "time_us", style.colour(index))
    style.size_axis(busbw)
    style.size_axis(time)
    style.log_axis(time)
    busbw.set(xlabel="size", ylabel="bus bandwidth (GB/s)", ylim=(0, None))
    time.set(xlabel="size", ylabel="time (µs)")

    labels = [result.label if one_job else f"{result.label}: {job_text(result)}" for result in results]
    busbw.legend(
        [Line2D([], [], color=style.colour(i)) for i in range(len(results))], labels, loc="upper left"
    )
    time.legend(handles=choice_legend([row for rows in curves for row in rows]), loc="upper left")
    return {"sweep": figure}
