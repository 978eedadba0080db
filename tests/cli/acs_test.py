"""ACS at some of a node's switch ports."""

import json

from tests.support.program import ProgramTest


def server(*redirecting):
    """Two switches below a third, each with two GPUs."""

    def item(name, **keys):
        return keys | ({"acs": True} if name in redirecting else {})

    pairs = [
        item(f"s{i}", switch=[item(f"gpu{n}", device=f"gpu{n}") for n in (2 * i, 2 * i + 1)]) for i in (0, 1)
    ]
    return {"gpu": "l40s", "bios": {"iommu": "off"}, "sockets": [[{"switch": pairs}]]}


class AcsTest(ProgramTest):
    def busbw(self, system, devices):
        system = json.dumps({"node": system}) if isinstance(system, dict) else system
        job = ["--devices", devices, "--size", "256M", "--engine", "fast"]
        return self.result("simulate", system, *job)["results"][0]["busbw_GBps"]

    def test_only_traffic_that_would_turn_at_the_port_goes_up(self):
        sound, everywhere = self.busbw(server(), "0,1"), self.busbw(server() | {"acs": True}, "0,1")
        self.assertLess(everywhere, 0.9 * sound)
        self.assertEqual(self.busbw(server("gpu0", "gpu1"), "0,1"), everywhere)
        self.assertEqual(self.busbw(server("gpu0", "gpu1"), "2,3"), sound)
        self.assertEqual(self.busbw(server("s0", "s1"), "0,1"), sound)
        self.assertEqual(self.busbw(server("gpu0", "gpu2"), "0,2"), self.busbw(server(), "0,2"))
        self.assertEqual(self.busbw(server("s0", "s1"), "0,2"), self.busbw(server() | {"acs": True}, "0,2"))

    def test_exports_keep_the_ports(self):
        node = server("gpu0", "gpu1")
        for kind in ("scenario", "nccl-xml"):
            saved = self.file_with("saved", self.output("export", json.dumps({"node": node}), "--to", kind))
            for devices in ("0,1", "2,3"):
                self.assertEqual(self.busbw(saved, devices), self.busbw(node, devices))
