"""From steps and what they wait for to thread blocks that cannot deadlock.

A send and its receive are in the same round, which is later than those of all that they wait for. Each block
runs its steps by round. A block has one end of one connection, so nothing in a round waits for anything else
in it. The exception is a block that passes data on. It sends one chunk a round at most, and first, for which
even Simple's buffer of two messages always has room.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

Place = tuple[str, int]
PASSING_ON = {"r": "rcs", "rrc": "rrcs"}


@dataclass(eq=False)
class Step:
    kind: str
    """MSCCL's type."""
    rank: int
    peer: int
    channel: int
    source: Place
    destination: Place
    count: int
    round: int = 0
    awaited: "dict[Step, None]" = field(default_factory=dict)
    """A set that keeps its order."""

    def wait_for(self, others: "Iterable[Step | None]") -> None:
        self.awaited.update((other, None) for other in others if other)


@dataclass
class Line:
    """A step as the XML has it."""

    kind: str = "nop"
    source: Place = ("i", -1)
    destination: Place = ("o", -1)
    count: int = 0
    awaited: tuple[int, int] = (-1, -1)
    signals: bool = False


@dataclass(eq=False)
class Block:
    channel: int
    send: int = -1
    receive: int = -1
    steps: list[Step] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)


def deal_to_blocks(steps: list[Step], ranks: int) -> list[list[Block]]:
    """By rank."""
    ends: list[dict[tuple[int, int, int], Block]] = [{} for _ in range(ranks)]
    for step in steps:
        key = (step.channel, step.peer, -1) if step.kind == "s" else (step.channel, -1, step.peer)
        ends[step.rank].setdefault(key, Block(*key)).steps.append(step)
    dealt = []
    for of_rank in ends:
        blocks = list(of_rank.values())
        fused = join_passing_blocks(blocks)
        dealt.append([block for block in blocks if block.steps])
        write_lines(dealt[-1], fused)
    return dealt


def passed_on(send: Step) -> Step | None:
    """The receive whose chunk this only sends on."""
    if len(send.awaited) != 1:
        return None
    [receive] = send.awaited
    alike = (receive.channel, receive.destination, receive.count) == (send.channel, send.source, send.count)
    return receive if alike and receive.kind in PASSING_ON and send.round == receive.round + 1 else None


def join_passing_blocks(blocks: list[Block]) -> dict[Step, Step]:
    """Moves sends to the block that receives their data. Returns, by receive, the send that is part of it."""
    owners = {step: block for block in blocks for step in block.steps}
    fused: dict[Step, Step] = {}
    for block in [block for block in blocks if block.send >= 0]:
        if len({step.round for step in block.steps if step.count == 1}) < len(block.steps):
            continue
        pairs: dict[Block, dict[Step, Step]] = defaultdict(dict)
        for send in block.steps:
            if (receive := passed_on(send)) and owners[receive].send < 0:
                pairs[owners[receive]][receive] = send
        if pairs:
            receiver = max(pairs, key=lambda each: len(pairs[each]))
            fused |= pairs[receiver]
            receiver.send = block.send
            receiver.steps += [send for send in block.steps if passed_on(send) not in pairs[receiver]]
            block.steps = []
    return fused


def write_lines(blocks: list[Block], fused: dict[Step, Step]) -> None:
    """A line waits for one step, so `nop`s before it wait for any others."""
    numbers = {step: number for number, block in enumerate(blocks) for step in block.steps}
    lines: dict[Step, tuple[int, int]] = {}
    for step in sorted(numbers, key=lambda step: (step.round, step.kind != "s")):
        block = blocks[numbers[step]]
        latest = dict(sorted(lines[other] for other in step.awaited))
        latest.pop(numbers[step], None)
        for number, index in latest.items():
            blocks[number].lines[index].signals = True
        *earlier, last = list(latest.items()) or [(-1, -1)]
        block.lines += [Line(awaited=awaited) for awaited in earlier]
        lines[step] = (numbers[step], len(block.lines))
        kind = step.kind
        if step in fused:
            kind, lines[fused[step]] = PASSING_ON[kind], lines[step]
        block.lines.append(Line(kind, step.source, step.destination, step.count, last))
