"""The keyword arguments of the commands, for type checkers. `collsim COMMAND --help` explains each."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypedDict

File = str | os.PathLike[str]
Files = File | Iterable[File]
Document = File | Mapping[str, Any]
"""A file, or what its JSON would hold. A system may also be a preset's name."""
Size = int | str
"""Bytes, or text such as "4G"."""


class Output(TypedDict, total=False):
    format: Literal["table", "json", "csv"]


class Writes(TypedDict, total=False):
    force: bool


class Profile(Output, total=False):
    profile: Files


class Engine(Profile, total=False):
    engine: Literal["auto", "replay", "fast", "simgrid"]
    jobs: int


class Changes(TypedDict, total=False):
    collective: str
    nodes: int
    hosts: str | Iterable[str]
    fabric: File
    devices: str | Iterable[int]
    gpu: str
    env: Mapping[str, str | int]
    nccl: str
    sharp: bool
    set: Mapping[str, Any]


class System(Changes, total=False):
    """With those flags of nccl-tests that change a prediction."""

    size: Size
    minbytes: Size
    maxbytes: Size
    stepfactor: int
    stepbytes: Size
    ppn: int
    nthreads: int
    ngpus: int
    iters: int
    check: int
    op: str
    datatype: str
    root: int
    blocking: int
    cudagraph: int
    local_register: int


class Plan(System, Profile, total=False):
    launcher: str


class Simulate(System, Engine, Writes, total=False):
    launcher: str
    trace: File


class Explain(System, Engine, Writes, total=False):
    launcher: str
    report: File


class Compare(System, Engine, Writes, total=False):
    tolerance: float
    peer_tolerance: float
    pass_marks: bool
    strict: bool
    report: File


class Accept(Changes, Engine, total=False):
    to: Literal["plan", "slurm"]


class Study(Changes, Engine, Writes, total=False):
    top: int
    report: File


class Step(System, Engine, Writes, total=False):
    recorded_on: Document
    trace: File


class Tune(System, Engine, Writes, total=False):
    output: File


class Calibrate(System, Engine, Writes, total=False):
    from_: Files
    output: File
    samples: File
    libnccl: File
    list: bool
    from_scratch: bool
    keep: str | Iterable[str]
    hold_out: bool
    folds: int
    rounds: int


class Accuracy(System, Engine, Writes, total=False):
    from_: Files
    worst: int
    baseline: File
    save_baseline: File


class Fabric(Changes, Output, Writes, total=False):
    drawing: File


class Export(System, Writes, total=False):
    to: Literal["scenario", "nccl-xml", "dot"]
    output: File
