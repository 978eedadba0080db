#!/usr/bin/python3
"""Run the commands of the manual's console blocks, and rewrite the output shown under each.

A command starts with "$ ", and goes on after a backslash. Each page gets a scratch folder in which the
checkout's examples resolve, and each command a shell of its own. Only standard output is shown. If the shown
output has a line "...", it keeps as many lines as stand above that one.

The program is $COLLSIM, or build/collsim. tests/docs/manual_test.py fails while a sample is stale.
"""

import argparse
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LINKED_FOLDERS = ("examples", "measurements", "profiles", "scenarios", "tools")
ENVIRONMENT = {"LC_ALL": "C.UTF-8", "PYTHONPATH": str(ROOT / "python"), "PYTHONDONTWRITEBYTECODE": "1"}
BLOCK = re.compile(r"(?<=^```console\n).*?(?=^```$)", re.DOTALL | re.MULTILINE)
SAMPLE = re.compile(r"^\$ (?P<command>(?:.*\\\n)*.*\n)(?P<shown>(?:(?!\$ ).*\n)*)", re.MULTILINE)
PICTURE = re.compile(r"!\[[^]]*\]\(([^)]+)\)")
GIVES_A_VERDICT = re.compile(r"\bcollsim (compare|accuracy)\b")
CUT_OFF_BY_HEAD = 128 + signal.SIGPIPE
SCREENSHOT_PIXELS = "1000,695"


class SampleError(Exception):
    """A command of a page failed."""


def all_pages() -> list[Path]:
    return [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for linked in LINKED_FOLDERS:
            (folder / linked).symlink_to(ROOT / linked)
        (folder / ".bin").mkdir()
        (folder / ".bin/collsim").symlink_to(
            Path(os.environ.get("COLLSIM", ROOT / "build/collsim")).resolve()
        )
        (folder / ".bin/collsim-plot").symlink_to(ROOT / "tools/plot.py")
        yield folder


def output_of(command: str, folder: Path) -> str:
    # Each stage of a pipe counts, since a later one would hide a failure.
    done = subprocess.run(
        ["bash", "-c", command + 'printf "\\n%s" "${PIPESTATUS[*]}"'],
        cwd=folder,
        env=os.environ | ENVIRONMENT | {"PATH": f"{folder}/.bin:{os.environ['PATH']}"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        check=False,
    )
    output, _, last_line = done.stdout.rpartition("\n")
    statuses = [done.returncode] if done.returncode else [int(word) for word in last_line.split()]
    if statuses[:1] == [1] and GIVES_A_VERDICT.search(command):
        statuses[0] = 0
    if not statuses or set(statuses) - {0, CUT_OFF_BY_HEAD}:
        raise SampleError(f"$ {command}exit status {statuses}\n{done.stderr}")
    return output


def as_shown(output: str, shown_before: str) -> str:
    lines, before = [line.rstrip() for line in output.splitlines()], shown_before.splitlines()
    if "..." in before:
        lines = [*lines[: before.index("...")], "..."]
    return "".join(f"{line}\n" for line in lines)


def with_current_samples(text: str, folder: Path) -> str:
    def current(sample: re.Match[str]) -> str:
        return f"$ {sample['command']}" + as_shown(output_of(sample["command"], folder), sample["shown"])

    return BLOCK.sub(lambda block: SAMPLE.sub(current, block[0]), text)


def redraw_pictures(page: Path, folder: Path) -> None:
    for link in PICTURE.findall(page.read_text()):
        drawn = folder / Path(link).name
        report = drawn.with_suffix(".html")
        if report.exists():
            browser = ["chromium", "--headless", "--no-sandbox", "--hide-scrollbars"]
            browser += [f"--user-data-dir={folder}/.browser", f"--window-size={SCREENSHOT_PIXELS}"]
            subprocess.run([*browser, f"--screenshot={drawn}", report], capture_output=True, check=True)
        if drawn.exists():
            shutil.copyfile(drawn, page.parent / link)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pages", nargs="*", type=Path, help="default: the README and all of docs/")
    parser.add_argument(
        "--pictures",
        action="store_true",
        help="also replace each picture NAME.png or NAME.svg that the page's commands wrote;\n"
        "if they wrote NAME.html, by chromium's screenshot of it",
    )
    arguments = parser.parse_args()
    status = 0
    for page in arguments.pages or all_pages():
        try:
            with scratch_folder() as folder:
                page.write_text(with_current_samples(page.read_text(), folder))
                if arguments.pictures:
                    redraw_pictures(page, folder)
        except (SampleError, OSError, subprocess.CalledProcessError) as error:
            print(f"{page}: {error}", file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
