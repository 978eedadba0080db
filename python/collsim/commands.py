"""A function per command. Each runs the command's own code, and raises Error where that would fail."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from .call import call
from .keywords import with_keywords
from .result import Result

File = str | os.PathLike[str]
Document = File | Mapping[str, Any]
"""A file, or what its JSON would hold. A system may also be a preset's name."""


@with_keywords
def simulate(system: Document, **flags: object) -> Result:
    """Predict what nccl-tests will print."""
    return call("simulate", {"SYSTEM": system}, flags)


@with_keywords
def plan(system: Document, **flags: object) -> Result:
    """The rings, trees and channels that NCCL will build, and what it picks at each size."""
    return call("plan", {"SYSTEM": system}, flags)


@with_keywords
def explain(system: Document, **flags: object) -> Result:
    """Why that number, and what would raise it."""
    return call("explain", {"SYSTEM": system}, flags)


@with_keywords
def compare(system: Document, logs: File | Iterable[File], *more: File, **flags: object) -> Result:
    """Judge measured runs: logs, or folders of them. A degraded run is a result, not an error."""
    each = logs if isinstance(logs, Iterable) and not isinstance(logs, str | bytes) else [logs]
    return call("compare", {"SYSTEM": system, "LOG": [*each, *more]}, flags)


@with_keywords
def accept(system: Document, **flags: object) -> Result:
    """The tests that prove a cluster, and their pass marks."""
    return call("accept", {"SYSTEM": system}, flags)


@with_keywords
def study(study: Document, **flags: object) -> Result:
    """Rank NIC placements, settings or training layouts."""
    return call("study", {"STUDY": study}, flags)


@with_keywords
def step(system: Document, workload: Document, **flags: object) -> Result:
    """Time a training step, from a workload, a PyTorch profiler trace or a Chakra trace."""
    return call("step", {"SYSTEM": system, "WORKLOAD": workload}, flags)


@with_keywords
def share(system: Document, jobs_file: Document, **flags: object) -> Result:
    """What jobs on one cluster cost each other, and where they meet."""
    return call("share", {"SYSTEM": system, "JOBS": jobs_file}, flags)


@with_keywords
def tune(system: Document, **flags: object) -> Result:
    """Where another algorithm, protocol or channel count beats NCCL's choice."""
    return call("tune", {"SYSTEM": system}, flags)


@with_keywords
def calibrate(system: Document | None = None, **flags: object) -> Result:
    """Fit a profile to the files of `from_`, or to this machine's GPUs."""
    return call("calibrate", {"SYSTEM": system}, flags)


@with_keywords
def accuracy(system: Document | None = None, **flags: object) -> Result:
    """How far the predictions are from the measurements of `from_`."""
    return call("accuracy", {"SYSTEM": system}, flags)


@with_keywords
def fabric(source: Document, **flags: object) -> Result:
    """Describe the fabric of a cabling dump, or the one that a system needs."""
    return call("fabric", {"FILE|SYSTEM": source}, flags)


@with_keywords
def place(system: Document, **flags: object) -> Result:
    """The best `nodes` of the `free` hosts, and their order."""
    return call("place", {"SYSTEM": system}, flags)


@with_keywords
def doctor(**flags: object) -> Result:
    """What this machine should give, what is wrong with it, and what each fault costs."""
    return call("doctor", {}, flags)


@with_keywords
def export(system: Document, **flags: object) -> Result:
    """The same system as a scenario, an NCCL topology or a picture."""
    return call("export", {"SYSTEM": system}, flags)


@with_keywords
def presets(**flags: object) -> Result:
    """The built-in systems and parts."""
    return call("presets", {}, flags)
