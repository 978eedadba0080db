"""From Python's values to a command's flags, and from its answer to a Result."""

import json
import numbers
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping

from collsim_schedule import Schedule

from . import _native
from .keywords import Flag, flag_for
from .result import Error, ModelWarning, Result


def plain(value: object) -> object:
    """For JSON: paths, and NumPy's numbers and arrays."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"{type(value).__name__} is not a value that JSON can hold")


def text_of(value: object) -> str:
    if isinstance(value, str | bytes | os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, Schedule):
        return value.to_xml()
    if isinstance(value, numbers.Real) and not isinstance(value, bool) and float(value).is_integer():
        return format(value, ".0f" if isinstance(value, float) else "")
    return json.dumps(value, default=plain, allow_nan=False)


def csv_of(rows: Iterable[object]) -> str:
    """A matrix as the text of its file."""
    lines = []
    for row in rows:
        cells = row.tolist() if hasattr(row, "tolist") else row
        if not isinstance(cells, list | tuple) or any(isinstance(cell, list | tuple) for cell in cells):
            raise TypeError("a matrix has two axes: a row for each sender, and a column for each receiver")
        lines.append(",".join(map(str, cells)))
    return "\n".join(lines) + "\n"


def values_of(flag: Flag, value: object) -> Iterator[bool | str]:
    value = value.tolist() if hasattr(value, "tolist") else value
    is_list = isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)
    if isinstance(value, bool):
        yield value
    elif isinstance(value, Mapping) and "=" in flag.value_name:
        for key, item in value.items():
            # NCCL's variables are numbers, where a scenario has true and false.
            yield f"{key}={text_of(int(item) if flag.names == '--env' and isinstance(item, bool) else item)}"
    elif is_list and isinstance(value, Iterable) and flag.names == "--matrix":
        yield csv_of(value.to_numpy() if hasattr(value, "to_numpy") else value)
    elif is_list and isinstance(value, Iterable) and flag.several == "commas":
        yield ",".join(map(text_of, value))
    elif is_list and isinstance(value, Iterable) and flag.several != "no":
        yield from map(text_of, value)
    elif is_list:
        raise TypeError("expected one value, not a list")
    else:
        yield text_of(value)


def call(command: str, arguments: Mapping[str, object], flags: Mapping[str, object]) -> Result:
    values: list[tuple[bytes, bool | bytes]] = []
    for keyword, value in {**arguments, **flags}.items():
        if value is None:
            continue
        flag = flag_for(command, keyword)
        name = flag.names.split(",")[-1]
        try:
            for each in values_of(flag, value):
                values.append((os.fsencode(name), each if isinstance(each, bool) else os.fsencode(each)))
        except (TypeError, ValueError, OverflowError, RecursionError) as error:
            raise Error(f"{name}: {error}") from None

    answer = _native.run(command, values)
    if "text" not in answer:
        raise Error(answer["error"])
    text, formats = answer["text"], answer["formats"]
    if not formats and text.startswith("{"):
        formats = {"json": text}
    result = Result(command, text, answer["exit_status"], answer["warnings"], formats)
    if "error" in answer:
        raise Error(answer["error"], result)
    for warning in result.warnings:
        warnings.warn(warning, ModelWarning, stacklevel=3)
    return result
