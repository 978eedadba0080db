"""Predicts NCCL collective performance from a GPU cluster's wiring.

There is a function per command of `collsim`, and its flags are keyword arguments:

    result = collsim.simulate("dgx-a100", nodes=4, size="4G")
    result.to_dict()
"""

from importlib.metadata import version

from collsim_schedule import Schedule

from .commands import (
    accept,
    accuracy,
    calibrate,
    compare,
    doctor,
    explain,
    export,
    fabric,
    place,
    plan,
    presets,
    share,
    simulate,
    step,
    study,
    tune,
)
from .result import Error, ModelWarning, Result

__version__ = version("collsim")
__all__ = [
    "Error",
    "ModelWarning",
    "Result",
    "Schedule",
    "accept",
    "accuracy",
    "calibrate",
    "compare",
    "doctor",
    "explain",
    "export",
    "fabric",
    "place",
    "plan",
    "presets",
    "share",
    "simulate",
    "step",
    "study",
    "tune",
]
