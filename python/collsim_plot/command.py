"""Draw collsim's JSON results as PNG or SVG.

Example:
  collsim simulate dgx-h100 --nodes 4 --format json > plain.json
  collsim simulate dgx-h100 --nodes 4 --sharp --format json > sharp.json
  %(prog)s plain.json sharp.json -o busbw.png
"""

import argparse
import importlib.util
import signal
import sys
from pathlib import Path


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="+", metavar="RESULT.json", help="results of one command; - is stdin")
    parser.add_argument(
        "-o", "--output", type=Path, default=Path("plot.png"), help="a .png or .svg file, or a folder"
    )
    parser.add_argument(
        "--label", action="append", default=[], help="one per file (default: the file's name)"
    )
    parser.add_argument("--title", help="replaces the chart's own")
    parser.add_argument("--force", action="store_true", help="also replace a file that collsim did not draw")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    if importlib.util.find_spec("matplotlib") is None:
        print(f"plot: error: {sys.executable} has no matplotlib; install python3-matplotlib", file=sys.stderr)
        return 2

    from . import charts, results

    # Unwinding removes a chart that is half written.
    for stop in (signal.SIGHUP, signal.SIGTERM):
        if signal.getsignal(stop) == signal.SIG_DFL:
            signal.signal(stop, lambda number, _: sys.exit(128 + number))

    try:
        loaded = results.load_all(arguments.files, arguments.label)
        figures = charts.draw_all(loaded)
        for path in charts.save_all(
            figures, arguments.output, arguments.title, arguments.files, arguments.force
        ):
            print(path)
    except (results.PlotError, OSError) as error:
        print(f"plot: error: {error}", file=sys.stderr)
        return 2
    return 0
