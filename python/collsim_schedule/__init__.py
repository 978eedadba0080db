"""Builds a collective algorithm from sends, reductions and copies, for `collsim simulate --schedule`.

It needs only Python's own library. `collsim.Schedule` is the same class.
"""

from .schedule import Chunks, Schedule

__all__ = ["Chunks", "Schedule"]
