#!/usr/bin/python3
"""Print a hierarchical all_reduce: reduce within each node, then along each rail, then gather."""

import argparse

from collsim_schedule import Schedule


def hierarchical(nodes: int, gpus: int, channels: int, protocol: str) -> Schedule:
    ranks = nodes * gpus
    schedule = Schedule("all_reduce", ranks, channels * ranks, protocol=protocol, name="hierarchical")
    for channel in range(channels):
        for gpu in range(gpus):
            # In each node this GPU owns `nodes` chunks, which cross the network on its rail.
            first, rail = channel * ranks + gpu * nodes, range(gpu, ranks, gpus)
            pairs = [
                (
                    schedule.input(owner, first, nodes),
                    schedule.input(owner - gpu + (gpu + away) % gpus, first, nodes),
                )
                for owner in rail
                for away in range(1, gpus)
            ]
            for owned, neighbours in pairs:
                schedule.reduce(neighbours, owned, channel)
            for start in range(nodes):
                for hop in range(2 * (nodes - 1)):
                    here, there = (
                        schedule.input(rail[(start + at) % nodes], first + start) for at in (hop, hop + 1)
                    )
                    (schedule.reduce if hop < nodes - 1 else schedule.send)(here, there, channel)
            # With blocks of its own, the gather overlaps the reduction of the next piece.
            for owned, neighbours in pairs:
                schedule.send(owned, neighbours, channels + channel)
    return schedule


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nodes", type=int, nargs="?", default=4)
    parser.add_argument("--gpus", type=int, default=8, help="per node")
    parser.add_argument("--channels", type=int, default=2, help="the gather takes as many again")
    parser.add_argument("--protocol", default="Simple")
    try:
        print(hierarchical(**vars(parser.parse_args())).to_xml(), end="")
    except ValueError as error:
        parser.error(str(error))
