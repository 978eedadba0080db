"""CPU time and memory of the default sweep, from one node to 131,072 GPUs."""

from __future__ import annotations

from process import degraded, simulate

NODES = (1, 128, 2048, 16384)


def main() -> None:
    print("| GPUs | fabric | `auto` | `fast` | memory | `auto` over the row before |\n" + "| --- " * 6 + "|")
    for healthy in (True, False):
        previous = 0.0
        for nodes in NODES:
            flags = [] if healthy else degraded(nodes)
            auto, fast = (simulate("dgx-h100", nodes, engine, *flags) for engine in ("auto", "fast"))
            growth = f"{auto.cpu_seconds / previous:.1f}" if previous else ""
            previous = auto.cpu_seconds
            fabric = "healthy" if healthy else "slow NIC, 2:1 ECMP"
            seconds = f"{auto.cpu_seconds:.2f} s | {fast.cpu_seconds:.2f} s"
            memory = max(auto.peak_megabytes, fast.peak_megabytes)
            print(f"| {8 * nodes:,} | {fabric} | {seconds} | {memory:.0f} MB | {growth} |", flush=True)
    for nodes in (128, 2048):
        run = simulate("dgx-h100", nodes, "auto", "--collective", "alltoall")
        print(
            f"alltoall on {8 * nodes:,} GPUs: {run.cpu_seconds:.2f} s, {run.peak_megabytes:.0f} MB",
            flush=True,
        )


if __name__ == "__main__":
    main()
