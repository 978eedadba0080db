"""The keywords of the functions, which are the flags that the commands declare."""

import difflib
import inspect
from collections.abc import Callable
from keyword import iskeyword
from typing import NamedTuple, TypeVar

from . import _native
from .result import Error, Result

Function = TypeVar("Function", bound=Callable[..., Result])


class KeywordError(Error, TypeError):
    """A keyword that the function does not have."""


class Flag(NamedTuple):
    """As in cli/flags.hpp. One that the command refuses has no help."""

    names: str
    value_name: str
    help: str
    several: str


def keyword_of(name: str) -> str:
    word = name.strip("-_").replace("-", "_")
    return f"{word}_" if iskeyword(word) else word


FLAGS = {command: [Flag(*each) for each in flags] for command, flags in _native.declarations().items()}


def listed_keywords(command: str) -> dict[str, Flag]:
    options = [flag for flag in FLAGS[command] if flag.names.startswith("-") and flag.help]
    return {keyword_of(flag.names.split(",")[-1]): flag for flag in options}


def flag_for(command: str, keyword: str) -> Flag:
    for flag in FLAGS[command]:
        if keyword_of(keyword) in map(keyword_of, flag.names.split(",")):
            return flag
    hints = [
        f" (did you mean {near}?)" for near in difflib.get_close_matches(keyword, listed_keywords(command), 1)
    ]
    raise KeywordError(f"{command}() has no keyword {keyword}{''.join(hints)}")


def with_keywords(function: Function) -> Function:
    """Shows the keywords to help() and to a notebook's completion, in place of `**flags`."""
    listed, own = listed_keywords(function.__name__), inspect.signature(function)
    keywords = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None) for name in listed]
    vars(function)["__signature__"] = own.replace(parameters=[*own.parameters.values()][:-1] + keywords)
    lines = [f"{name} ({flag.value_name or 'bool'}): {flag.help}" for name, flag in listed.items()]
    function.__doc__ = "\n".join([function.__doc__ or "", "", *lines])
    return function
