#!/usr/bin/python3
"""Print an all_reduce by recursive halving and doubling, which takes 2 log2(ranks) rounds."""

import argparse

from collsim_schedule import Schedule


def halving_doubling(ranks: int, channels: int, protocol: str) -> Schedule:
    if ranks.bit_count() != 1:
        raise ValueError("the ranks must be a power of two")
    schedule = Schedule("all_reduce", ranks, channels * ranks, protocol=protocol, name="halving-doubling")
    # Neighbours come first, so that the largest halves stay within a node.
    distances = [1 << level for level in range(ranks.bit_length() - 1)]

    def share(rank: int, distance: int, channel: int) -> tuple[int, int]:
        """The first and the count of the chunks that a rank keeps after its exchange at this distance."""
        first = sum(ranks // (2 * each) for each in distances if each <= distance and rank & each)
        return channel * ranks + first, ranks // (2 * distance)

    for channel in range(channels):
        for distance in distances:
            for rank in range(ranks):
                kept = share(rank, distance, channel)
                schedule.reduce(schedule.input(rank ^ distance, *kept), schedule.input(rank, *kept), channel)
        for distance in reversed(distances):
            for rank in range(ranks):
                kept = share(rank, distance, channel)
                schedule.send(schedule.input(rank, *kept), schedule.input(rank ^ distance, *kept), channel)
    return schedule


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ranks", type=int, nargs="?", default=32)
    parser.add_argument("--channels", type=int, default=4)
    parser.add_argument("--protocol", default="LL")
    try:
        print(halving_doubling(**vars(parser.parse_args())).to_xml(), end="")
    except ValueError as error:
        parser.error(str(error))
