"""Finding the module that draws a result, and saving its charts."""

import importlib
import importlib.util
import os
from collections.abc import Iterable
from pathlib import Path

from matplotlib.figure import Figure

from .results import PlotError, Result

IMAGE_SUFFIXES = (".png", ".svg")
# It stands in the metadata, near the start of either format.
CREATOR = "Drawn by collsim-plot"


def draw_all(results: list[Result]) -> dict[str, Figure]:
    command = results[0].command
    for result in results:
        if result.command != command:
            raise PlotError(
                f"{result.file}: a result of {result.command} cannot share a chart with {command}"
            )
    name = f"{__package__}.{command}"
    known = command.isidentifier() and importlib.util.find_spec(name) is not None
    if not known or not hasattr(module := importlib.import_module(name), "draw"):
        raise PlotError(f"{results[0].file}: there is no chart for a result of {command}")
    try:
        figures: dict[str, Figure] = module.draw(results)
    except (KeyError, TypeError) as error:
        files = ", ".join(result.file for result in results)
        raise PlotError(f"{files}: not a whole result of {command} ({error!r})") from error
    return figures


def chart_path(output: Path, name: str, alone: bool) -> Path:
    if output.is_dir() or not output.suffix:
        return output / f"{name}.png"
    if output.suffix.lower() not in IMAGE_SUFFIXES:
        raise PlotError(f"{output}: expected a .png or .svg file, or a folder")
    return output if alone else output.with_stem(f"{output.stem}-{name}")


def check_replaceable(path: Path, inputs: Iterable[str], force: bool) -> None:
    if not path.is_file():
        return
    if any(Path(name).exists() and path.samefile(name) for name in inputs):
        raise PlotError(f"{path}: is also an input; name another file to write")
    with path.open("rb") as file:
        start = file.read(4096)
    if start and CREATOR.encode() not in start and not force:
        raise PlotError(
            f"{path}: exists and is not a chart that collsim wrote; name another file, or give --force"
        )


def save(figure: Figure, path: Path) -> None:
    """Writes the file whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial{os.getpid()}-{path.name}")
    try:
        figure.savefig(partial, metadata={"Date": None, "Creator": CREATOR})
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def save_all(
    figures: dict[str, Figure], output: Path, title: str | None, inputs: list[str], force: bool
) -> list[Path]:
    paths = [chart_path(output, name, len(figures) == 1) for name in figures]
    for path in paths:
        check_replaceable(path, inputs, force)
    for figure, path in zip(figures.values(), paths, strict=True):
        if title is not None:
            figure.suptitle(title)
        save(figure, path)
    return paths
