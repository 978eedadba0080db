"""What the user writes: operations on chunks, which mean what they would if they ran one after the other."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from xml.etree import ElementTree

from .blocks import Block, Step, deal_to_blocks

COLLECTIVES = ("all_reduce", "all_gather", "reduce_scatter", "alltoall", "broadcast", "reduce")
WITH_PARTS = ("all_gather", "reduce_scatter", "alltoall")
PROTOCOLS = ("Simple", "LL", "LL128")
BUFFERS = {"i": "input", "o": "output", "s": "scratch"}
CHANNELS = 32
MOST_CHUNKS_PER_STEP = 71


@dataclass(frozen=True)
class Chunks:
    """Consecutive chunks of one rank's buffer."""

    rank: int
    buffer: str
    first: int
    count: int


@dataclass
class Uses:
    """Of one chunk: the step that wrote it last, and those that have read it since."""

    writer: Step | None = None
    readers: list[Step] = field(default_factory=list)


class Schedule:
    """An algorithm for `ranks` ranks, with nccl-tests' size cut into `chunks` equal chunks.

    Operations that touch different chunks run at once. Each channel has its own thread blocks and
    connections, so more channels move more bytes. Bad arguments raise ValueError. Whether the result is right
    is for `simulate` to prove.
    """

    def __init__(
        self,
        collective: str,
        ranks: int,
        chunks: int,
        *,
        protocol: str = "Simple",
        in_place: bool = True,
        name: str = "schedule",
    ) -> None:
        for what, value, known in (
            ("collective", collective, COLLECTIVES),
            ("protocol", protocol, PROTOCOLS),
        ):
            if value not in known:
                raise ValueError(f"unknown {what} {value!r} (allowed: {', '.join(known)})")
        if ranks < 2 or chunks < 1:
            raise ValueError("a schedule needs at least two ranks and one chunk")
        if collective in WITH_PARTS and chunks % ranks:
            raise ValueError(f"each rank has a part of {collective}, so chunks must be a multiple of {ranks}")
        self.collective, self.ranks, self.chunks = collective, ranks, chunks
        self.protocol, self.in_place, self.name = protocol, in_place, name
        self._sizes = {
            "i": chunks // ranks if collective == "all_gather" else chunks,
            "o": chunks // ranks if collective == "reduce_scatter" else chunks,
        }
        self._scratch = [0] * ranks
        self._steps: list[Step] = []
        self._uses: dict[tuple[int, str, int], Uses] = {}

    def input(self, rank: int, first: int, count: int = 1) -> Chunks:
        return self._within(Chunks(rank, "i", first, count))

    def output(self, rank: int, first: int, count: int = 1) -> Chunks:
        return self._within(Chunks(rank, "o", first, count))

    def scratch(self, rank: int, first: int, count: int = 1) -> Chunks:
        """This buffer is as large as it needs to be."""
        return self._within(Chunks(rank, "s", first, count))

    def send(self, source: Chunks, destination: Chunks, channel: int = 0) -> None:
        """destination = source, on another rank."""
        if source.rank == destination.rank:
            raise ValueError(f"rank {source.rank} cannot send to itself; use copy")
        self._add("r", source, destination, channel)

    def copy(self, source: Chunks, destination: Chunks, channel: int = 0) -> None:
        """destination = source, on the same rank."""
        if source.rank != destination.rank:
            raise ValueError(f"rank {source.rank} cannot copy to rank {destination.rank}; use send")
        self._add("cpy", source, destination, channel)

    def reduce(self, source: Chunks, destination: Chunks, channel: int = 0) -> None:
        """destination += source, on any rank."""
        self._add("re" if source.rank == destination.rank else "rrc", source, destination, channel)

    def to_xml(self) -> str:
        """In MSCCL's format."""
        algo = _element(
            "algo",
            name=self.name,
            proto=self.protocol,
            nchannels=max((step.channel for step in self._steps), default=0) + 1,
            nchunksperloop=self.chunks,
            ngpus=self.ranks,
            coll=self.collective.replace("_", ""),
            inplace=int(self.in_place),
            outofplace=int(not self.in_place),
            minBytes=0,
            maxBytes=0,
        )
        for rank, blocks in enumerate(deal_to_blocks(self._steps, self.ranks)):
            sizes = self._sizes | {"s": self._scratch[rank]}
            gpu = _element("gpu", id=rank, **{f"{buffer}_chunks": size for buffer, size in sizes.items()})
            gpu.extend([_block_element(number, block) for number, block in enumerate(blocks)])
            algo.append(gpu)
        ElementTree.indent(algo)
        # MSCCL's own parser ends an element only at a "/>" that follows its last attribute.
        return ElementTree.tostring(algo, encoding="unicode").replace('" />', '"/>') + "\n"

    def save(self, path: str | os.PathLike[str]) -> None:
        Path(path).write_text(self.to_xml(), encoding="utf-8")

    def _within(self, chunks: Chunks) -> Chunks:
        if not 0 <= chunks.rank < self.ranks:
            raise ValueError(f"there is no rank {chunks.rank}; the ranks are 0 to {self.ranks - 1}")
        end = chunks.first + chunks.count
        if chunks.first < 0 or chunks.count < 1 or end > self._sizes.get(chunks.buffer, end):
            raise ValueError(f"the {BUFFERS[chunks.buffer]} has no chunks {chunks.first} to {end - 1}")
        if chunks.buffer == "s":
            self._scratch[chunks.rank] = max(self._scratch[chunks.rank], end)
        return chunks

    def _places(self, chunks: Chunks) -> list[tuple[int, str, int]]:
        """In place, the smaller of the user's buffers is the rank's part of the larger."""
        buffer, first = chunks.buffer, chunks.first
        if self.in_place and buffer != "s":
            first += chunks.rank * self._sizes[buffer] if self._sizes[buffer] < self.chunks else 0
            buffer = "i"
        return [(chunks.rank, buffer, first + offset) for offset in range(chunks.count)]

    def _add(self, kind: str, source: Chunks, destination: Chunks, channel: int) -> None:
        if source.count != destination.count:
            raise ValueError(f"the source has {source.count} chunks, and the destination {destination.count}")
        if not 0 <= channel < CHANNELS:
            raise ValueError(f"there is no channel {channel}; the channels are 0 to {CHANNELS - 1}")
        if kind == "cpy" and self._places(source) == self._places(destination):
            return
        if set(self._places(source)) & set(self._places(destination)):
            raise ValueError("the source and the destination overlap")
        for done in range(0, source.count, MOST_CHUNKS_PER_STEP):
            count = min(MOST_CHUNKS_PER_STEP, source.count - done)
            read, written = (
                replace(each, first=each.first + done, count=count) for each in (source, destination)
            )
            self._add_steps(kind, read, written, channel)

    def _add_steps(self, kind: str, source: Chunks, destination: Chunks, channel: int) -> None:
        start, end = (source.buffer, source.first), (destination.buffer, destination.first)
        if source.rank == destination.rank:
            reader = writer = Step(kind, source.rank, -1, channel, start, end, source.count)
            steps = [reader]
        else:
            reader = Step("s", source.rank, destination.rank, channel, start, start, source.count)
            writer = Step(kind, destination.rank, source.rank, channel, end, end, source.count)
            steps = [reader, writer]
        for place in self._places(source):
            uses = self._uses.setdefault(place, Uses())
            reader.wait_for([uses.writer])
            uses.readers.append(reader)
        for place in self._places(destination):
            uses = self._uses.get(place, Uses())
            # The readers have waited for the last writer.
            writer.wait_for(uses.readers if uses.readers else (uses.writer,))
            self._uses[place] = Uses(writer)
        reader.round = writer.round = 1 + max(
            (other.round for step in steps for other in step.awaited), default=0
        )
        self._steps += steps


def _element(tag: str, **attributes: object) -> ElementTree.Element:
    return ElementTree.Element(tag, {key: str(value) for key, value in attributes.items()})


def _block_element(number: int, block: Block) -> ElementTree.Element:
    element = _element("tb", id=number, send=block.send, recv=block.receive, chan=block.channel)
    for index, line in enumerate(block.lines):
        step = _element(
            "step",
            s=index,
            type=line.kind,
            srcbuf=line.source[0],
            srcoff=line.source[1],
            dstbuf=line.destination[0],
            dstoff=line.destination[1],
            cnt=line.count,
            depid=line.awaited[0],
            deps=line.awaited[1],
            hasdep=int(line.signals),
        )
        element.append(step)
    return element
