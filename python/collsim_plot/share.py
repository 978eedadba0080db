"""What jobs on one cluster cost each other."""

from matplotlib.figure import Figure

from . import style
from .results import Result


def draw(results: list[Result]) -> dict[str, Figure]:
    bars = [(index, result, job) for index, result in enumerate(results) for job in result.data["jobs"]]
    figure = style.new_figure(8, 1.8 + 0.3 * len(bars))
    axes = figure.subplots()
    for row, (index, _, job) in enumerate(bars):
        axes.barh(row, job["slowdown"], height=0.7, color=style.colour(index))
        ends = [end / job["alone_us"] for end in job["interval_us"]]
        axes.plot(ends, [row, row], color=style.GREY, linewidth=1, marker="|")
    labels = [
        job["name"] if len(results) == 1 else f"{result.label}: {job['name']}" for _, result, job in bars
    ]
    axes.set_yticks(range(len(bars)), labels)
    axes.set_ylim(len(bars) - 0.4, -0.6)
    axes.axvline(1, color=style.GREY, linestyle=":")
    axes.set_xlabel("time over the time alone, with its 80% interval")
    axes.grid(axis="y", visible=False)
    figure.suptitle("Jobs that share a cluster")
    return {"share": figure}
