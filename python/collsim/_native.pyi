from typing import NotRequired, TypedDict

class Answer(TypedDict):
    exit_status: int
    error: NotRequired[str]
    text: NotRequired[str]
    formats: NotRequired[dict[str, str]]
    warnings: NotRequired[list[str]]

def run(command: str, values: list[tuple[bytes, bool | bytes]], /) -> Answer: ...
def run_as_program(arguments: list[bytes], /) -> int: ...
def declarations() -> dict[str, list[tuple[str, str, str, str]]]: ...
