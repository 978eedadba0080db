"""NCCL's releases and GPU names, as a user meets them."""

import json

from tests.support.dumps import codes
from tests.support.program import ProgramTest, run

PAIR = "\tGPU0\tGPU1\nGPU0\t X \tPHB\nGPU1\tPHB\t X \n"


class ReleasesTest(ProgramTest):
    def b300_log(self, release, busbw):
        size = 1 << 33
        algbw = busbw / (2 * 31 / 32)
        side = f"{size / algbw / 1e3:.0f} {algbw:.2f} {busbw:.2f} 0"
        lines = [
            "mpirun -x NCCL_ALGO=NVLSTree all_reduce_perf",
            f"# nccl-tests version 2.17.6 nccl-headers={release} nccl-library={release}",
            "# Collective test starting: all_reduce_perf",
            f"# nThread 1 nGpus 1 minBytes {size} maxBytes {size} step: 2(factor) warmup iters: 5 iters: 20",
            *(
                f"#  Rank {rank} Group 0 Pid {rank + 1} on n{rank // 8} device {rank % 8} [0x1{rank % 8}] "
                "NVIDIA B300 SXM6 AC"
                for rank in range(32)
            ),
            f"{size} {size // 4} float sum -1 {side} {side}",
            "# Out of bounds values : 0 OK",
        ]
        return self.file_with("run.log", "\n".join(lines) + "\n")

    def test_the_default_release_is_an_assumption_unless_one_is_named(self):
        self.assertIn("default-release", codes(self.result("plan", "dgx-1v")))
        self.assertNotIn("default-release", codes(self.result("plan", "dgx-1v", "--nccl", "2.27")))

    def test_explain_offers_the_mending_release_and_the_way_round(self):
        result = self.result("explain", "gh200-quad", "--nodes", "8", "--collective", "sendrecv")
        offered = str(result["suggestions"])
        self.assertIn("use NCCL 2.30 or later", offered)
        self.assertIn("NCCL_NCHANNELS_PER_NET_PEER", offered)

    def test_compare_names_a_defect_only_in_its_release(self):
        for release, named in ((22907, True), (23007, False)):
            done = run("compare", "dgx-b300", self.b300_log(release, 200), "--format", "json")
            result = json.loads(done.stdout)
            self.assertEqual(result["verdict"], "degraded")
            self.assertEqual(any("defect" in cause["cause"] for cause in result["causes"]), named)
            self.assertNotIn("default-release", codes(result))

    def test_a_product_name_gives_its_part_or_the_nearest(self):
        matrix = self.file_with("pair.txt", PAIR)
        nearest = {
            "NVIDIA A100-SXM-64GB": "a100-sxm4-80gb",
            "NVIDIA A800 80GB PCIe": "a100-pcie-80gb",
            "NVIDIA H20-3e": "h20",
            "NVIDIA GH200 144G HBM3e": "gh200",
            "NVIDIA RTX A4000": "rtx-a6000",
            "NVIDIA RTX 5000 Ada Generation": "rtx-6000-ada",
            "NVIDIA GeForce RTX 4070 Ti SUPER": "rtx-4090",
            "Quadro RTX 5000": "t4",
            "Tesla P100-PCIE-12GB": "v100-pcie-16gb",
            "GPU 0: NVIDIA L40S (UUID: GPU-b300ada1)": "l40s",
            "NVIDIA Graphics Device": "h100-sxm5-80gb",
        }
        for name, part in nearest.items():
            with self.subTest(name):
                warnings = self.result("plan", matrix, "--gpu", name)["warnings"]
                self.assertTrue(any(f"the nearest, {part}." in text for text in warnings), warnings)
        for name in ("NVIDIA GB10", "NVIDIA GB300", "Tesla V100-PCIE-16GB"):
            self.assertNotIn("gpu-model-guessed", codes(self.result("plan", matrix, "--gpu", name)))

    def test_amd_is_refused_by_name(self):
        rccl = self.file_with(
            "rccl.xml",
            '<system version="2"><cpu numaid="0"><pci busid="0000:05:00.0" class="0x120000">\n'
            '<gpu dev="0" sm="304" gcn="gfx942"/></pci></cpu></system>',
        )
        smi = self.file_with("smi.txt", "===== ROCm System Management Interface =====\n" + PAIR)
        log = self.b300_log(22907, 200)
        log.write_text(log.read_text().replace("NVIDIA B300 SXM6 AC", "AMD Instinct MI300X"))
        for arguments in (
            ["plan", "dgx-h100", "--gpu", "AMD Instinct MI300X"],
            ["plan", "dgx-h100", "--gpu", "mi250x"],
            ["plan", rccl],
            ["plan", smi],
            ["compare", "dgx-h100", log],
        ):
            with self.subTest(arguments):
                self.assert_refused(arguments, "RCCL", "AMD")
