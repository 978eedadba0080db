"""Made-up servers: their sysfs, their /proc, and the answers of tests/support/mock_nvml.c."""

import os
import struct
from dataclasses import dataclass, field
from pathlib import Path

from tests.support.program import COLLSIM

SPEEDS = {1: "2.5", 2: "5.0", 3: "8.0", 4: "16.0", 5: "32.0"}
CPUS = {
    "rome": ("AuthenticAMD", 23, 49, "AMD EPYC 7742"),
    "xeon": ("GenuineIntel", 6, 143, "Intel Xeon 8480C"),
}
# The name, PCI id, sm, PCIe generation and NVLinks.
GPUS = {
    "a100": ("NVIDIA A100-SXM4-80GB", 0x20B2, 80, 4, 12),
    "a100-pcie": ("NVIDIA A100 80GB PCIe", 0x20B5, 80, 4, 12),
    "h100": ("NVIDIA H100 80GB HBM3", 0x2330, 90, 5, 18),
}


@dataclass
class Gpu:
    lanes: int = 16
    # The far end of each link that is up: a GPU's index, or "switch". By default all lead to NVSwitches.
    nvlinks: list | None = None
    # "lost" has fallen off the bus, and "hidden" is outside the container.
    state: str = "ok"
    # Both in per cent.
    load: int = 0
    memory: int = 1


@dataclass
class Nic:
    # One for each port.
    states: tuple = ("4: ACTIVE",)
    gbits: int | None = None
    lanes: int = 16
    generation: int | None = None


@dataclass
class Switch:
    children: list
    acs: bool = False
    lanes: int = 16


@dataclass
class Server:
    """`sockets` lists what hangs off each socket's root ports. All GPUs idle, at the first generation."""

    sockets: list
    gpu: str = "h100"
    cpu: str = "xeon"
    as_root: bool = True
    virtual: bool = False
    shows_bus: bool = True
    has_driver: bool = True
    iommu: str = "identity"
    gdr: bool = True
    nccl: str | None = "2.27.3"
    files: dict = field(default_factory=dict)

    def write(self, root):
        """Returns the environment in which collsim finds this server."""
        self.root, self.gpus, self.ports, self.generation = Path(root), [], 0, GPUS[self.gpu][3]
        self.write_cpus()
        for socket, items in enumerate(self.sockets):
            self.bus = first = 0x80 * socket
            for slot, item in enumerate(items):
                folder = f"sys/devices/pci0000:{first:02x}"
                if self.virtual:
                    self.write_item(item, folder, (first, slot + 1), socket)
                else:
                    self.write_port(item, folder, (first, slot + 1), socket, acs=False)
        if self.has_driver:
            self.write_nvml()
        if self.gdr:
            self.put("sys/module/nvidia_peermem/version", "570")
        if self.nccl:
            self.put(
                "opt/env/lib/python3.11/site-packages/nvidia/nccl/lib/libnccl.so.2",
                f"\0NCCL version {self.nccl}+cuda12.8\0",
            )
        for path, text in self.files.items():
            self.put(path, text)
        mock = Path(COLLSIM).with_name("mock")
        own = {name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")}
        return own | {
            "HWLOC_FSROOT": str(root),
            "LD_LIBRARY_PATH": str(mock),
            "PATH": "/opt/env/bin:/usr/bin:/bin",
            "HOME": "/home/user",
        }

    def put(self, path, content):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_bytes(content if isinstance(content, bytes) else str(content).encode())

    def link(self, path, target):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).symlink_to(os.path.relpath(self.root / target, (self.root / path).parent))

    def write_cpus(self):
        vendor, family, model, name = CPUS[self.cpu]
        cores = range(len(self.sockets))
        flags = "fpu hypervisor" if self.virtual else "fpu"
        about = f"vendor_id\t: {vendor}\ncpu family\t: {family}\nmodel\t\t: {model}\n"
        about += f"model name\t: {name}\nflags\t\t: {flags}"
        self.put("proc/cpuinfo", "".join(f"processor\t: {core}\n{about}\n\n" for core in cores))
        for kind in ("cpu", "node"):
            self.put(f"sys/devices/system/{kind}/online", f"0-{cores[-1]}\n")
        for core in cores:
            for name in ("core_cpus", "thread_siblings", "package_cpus", "core_siblings"):
                self.put(f"sys/devices/system/cpu/cpu{core}/topology/{name}", f"{1 << core:x}\n")
            self.put(f"sys/devices/system/cpu/cpu{core}/topology/physical_package_id", f"{core}\n")
            self.put(f"sys/devices/system/node/node{core}/cpumap", f"{1 << core:x}\n")

    def write_function(self, parent, address, socket, ids, trained, *, buses=None, acs=False, function=0):
        bus_id = f"0000:{address[0]:02x}:{address[1]:02x}.{function}"
        folder = f"{parent}/{bus_id}"
        config = bytearray(4096)
        config[0x06], config[0x0E], config[0x34] = 0x10, 1 if buses else 0, 0x40
        config[0x18:0x1B] = [address[0], *(buses or (0, 0))]
        # PCI Express with relaxed ordering, then error reporting, and then ACS.
        struct.pack_into("<H6xH", config, 0x40, 0x10, 0x10)
        struct.pack_into("<HH", config, 0x100, 0x01, 0x1481)
        struct.pack_into("<HHHH", config, 0x148, 0x0D, 0x0001, 0x5F, 0x1D if acs else 0)
        values = dict(zip(("class", "vendor", "device"), (f"0x{each:04x}" for each in ids), strict=True))
        values |= {
            "numa_node": socket,
            "local_cpus": f"{1 << socket:x}",
            "max_link_width": 16,
            "current_link_width": trained[1],
        }
        values |= {
            "max_link_speed": f"{SPEEDS[self.generation]} GT/s PCIe",
            "current_link_speed": f"{SPEEDS[trained[0]]} GT/s PCIe",
        }
        for name, value in (values | {"iommu_group/type": self.iommu}).items():
            self.put(f"{folder}/{name}", f"{value}\n")
        self.put(f"{folder}/config", bytes(config if self.as_root else config[:64]))
        if self.shows_bus:
            self.link(f"sys/bus/pci/devices/{bus_id}", folder)
        return folder, bus_id

    def write_bridge(self, parent, address, socket, fill, lanes=16, acs=False):
        self.bus += 1
        below = self.bus
        fill(f"{parent}/0000:{address[0]:02x}:{address[1]:02x}.0", below)
        self.write_function(
            parent,
            address,
            socket,
            (0x060400, 0x10B5, 0x9781),
            (self.generation, lanes),
            buses=(below, self.bus),
            acs=acs,
        )

    def write_port(self, item, parent, address, socket, acs):
        self.write_bridge(
            parent,
            address,
            socket,
            lambda folder, bus: self.write_item(item, folder, (bus, 0), socket),
            acs=acs,
        )

    def write_item(self, item, parent, address, socket):
        if isinstance(item, Switch):

            def fill(folder, bus):
                for slot, child in enumerate(item.children):
                    self.write_port(child, folder, (bus, slot), socket, item.acs)

            self.write_bridge(parent, address, socket, fill, item.lanes)
        elif isinstance(item, Gpu):
            _, bus_id = self.write_function(
                parent, address, socket, (0x030200, 0x10DE, GPUS[self.gpu][1]), (1, item.lanes)
            )
            self.gpus.append((item, bus_id))
        else:
            chip, gbits = (0x1021, 400) if self.generation == 5 else (0x101B, 200)
            for function, state in enumerate(item.states):
                trained = (item.generation or self.generation, item.lanes)
                folder, _ = self.write_function(
                    parent, address, socket, (0x020700, 0x15B3, chip), trained, function=function
                )
                device = f"sys/class/infiniband/mlx5_{self.ports}"
                self.link(f"{device}/device", folder)
                rate = 10 if "DOWN" in state else item.gbits or gbits
                for name, value in (
                    ("state", state),
                    ("rate", f"{rate} Gb/sec (4X)"),
                    ("link_layer", "InfiniBand"),
                ):
                    self.put(f"{device}/ports/1/{name}", f"{value}\n")
                self.put(f"dev/infiniband/uverbs{self.ports}", "")
                self.ports += 1

    def write_nvml(self):
        name, device, sm, generation, links = GPUS[self.gpu]
        shown = [(gpu, bus_id) for gpu, bus_id in self.gpus if gpu.state != "hidden"]
        self.put("nvml/0/count0", len(shown))
        self.put("nvml/0/driver0", "570.86")
        self.put("sys/module/nvidia/version", "570.86")
        self.put("proc/driver/nvidia/version", "NVRM version: NVIDIA UNIX x86_64 Kernel Module  570.86")
        for handle, (gpu, bus_id) in enumerate(shown, 1):
            if gpu.state == "lost":
                continue
            answers = {
                "name0": name,
                "sm0": sm,
                "pci0": f"{bus_id} {device:x}10de",
                "generation0": generation,
            }
            answers |= {"max_lanes0": 16, "lanes0": gpu.lanes, "load0": gpu.load, "memory0": gpu.memory}
            ends = ["switch"] * links if gpu.nvlinks is None else gpu.nvlinks
            answers |= {f"up{link}": int(link < len(ends)) for link in range(links)}
            answers |= {
                f"end{link}": "ffffffff:ff:ff.0" if end == "switch" else self.gpus[end][1]
                for link, end in enumerate(ends)
            }
            for answer, value in answers.items():
                self.put(f"nvml/{handle}/{answer}", value)


def hgx(changed=None, acs=False, **options):
    """Eight H100s, each with its NIC on a switch. `changed` has other pairs, by their place."""
    switches = [Switch((changed or {}).get(place, [Gpu(), Nic()]), acs=acs) for place in range(8)]
    return Server([switches[:4], switches[4:]], **options)
