"""A launcher's line pasted after SYSTEM."""

import shlex

from tests.support.program import ProgramTest

SIMULATE = ["simulate", "dgx-h100", "--engine", "fast"]
PROGRAM = "./build/all_gather_perf -b 64M -e 64M"
# The launcher, nccl-tests' further flags, and the flags of collsim that say the same.
LINES = [
    ("mpirun -np 32 -hostfile hosts --bind-to none", "", "--nodes 4"),
    ("/opt/mpi/bin/mpirun -np 2 -H a,b", "-g 8", "--nodes 2 -g 8"),
    ("mpirun -np 4", "-g 4", "--nodes 2 --ppn 2 -g 4"),
    ("mpirun -np 4", "", "--ppn 4"),
    ("mpirun -np 8 -H a:8,b:8", "", "--nodes 1"),
    ("mpirun -np 8 -H a:8,b:8 --map-by node", "", "--nodes 2 --ppn 4"),
    ("mpirun -H a:2,b:2,c:2", "", "--nodes 3 --ppn 2"),
    ("mpirun -n 8 -N 2", "", "--nodes 4 --ppn 2"),
    ("mpirun -np 8 --map-by ppr:4:node:PE=2", "", "--nodes 2 --ppn 4"),
    ("mpirun -np 16 -x PATH -x UCX_TLS=rc -x NCCL_PROTO=LL", "", "--nodes 2 --env NCCL_PROTO=LL"),
    ("mpiexec -n 4 -ppn 2 -genv NCCL_PROTO LL", "", "--nodes 2 --ppn 2 --env NCCL_PROTO=LL"),
    ("NCCL_PROTO=LL mpirun -np 8 -x NCCL_PROTO numactl -N 0 -m 0", "", "--env NCCL_PROTO=LL"),
    ("mpirun -np 16 -x 'NCCL_TESTS_SPLIT=MOD 8'", "", "--nodes 2 --env 'NCCL_TESTS_SPLIT=MOD 8'"),
    ("srun -N4 --ntasks-per-node=2 -J gather_perf --mpi=pmix -x bad01", "", "--nodes 4 --ppn 2"),
    ("srun -n 6 -w gpu[01-02],other -c 8", "", "--nodes 3 --ppn 2"),
    (
        "srun --nodes 2 --export=ALL,NCCL_IB_HCA=mlx5_0,PATH,A=b",
        "-g 8",
        "--nodes 2 -g 8 --env NCCL_IB_HCA=mlx5_0",
    ),
    ("CUDA_VISIBLE_DEVICES=0,4", "-g 2", "--devices 0,4 -g 2"),
]


class LauncherTest(ProgramTest):
    def prediction(self, *arguments):
        result = self.result(*SIMULATE, *arguments)
        return result["collective"], result["nodes"], result["ranks"], result["results"]

    def test_a_pasted_line_gives_the_job_that_it_would_start(self):
        for launcher, flags, same in LINES:
            with self.subTest(launcher):
                line = f"{launcher} {PROGRAM} {flags}"
                expected = self.prediction(*shlex.split(f"{PROGRAM} {same}"))
                self.assertEqual(self.prediction(*shlex.split(line)), expected)
                self.assertEqual(self.prediction(line + " 2>&1 | tee run.log"), expected)

    def test_the_option_takes_a_line_with_or_without_its_program(self):
        expected = self.prediction(*PROGRAM.split(), "--nodes", 2, "-g", 4)
        self.assertEqual(self.prediction("--launcher", f"mpirun -H a,b {PROGRAM} -g 4"), expected)
        self.assertEqual(self.prediction("--launcher=mpirun -H a,b", *PROGRAM.split(), "-g", 4), expected)

    def test_own_flags_override_the_line(self):
        self.assertEqual(self.prediction(f"mpirun -np 16 {PROGRAM}", "--nodes", 4)[1:3], (4, 16))
        self.assertEqual(self.prediction(f"srun -N 2 -n 16 {PROGRAM}", "--nodes", 4)[1:3], (4, 32))

    def test_a_launcher_may_follow_any_flag_without_a_value(self):
        line = f"mpirun -np 8 -N 4 {PROGRAM}".split()
        for flag in ("--verbose", "--force", "--sharp", "--no-sharp"):
            self.assertEqual(self.result(*SIMULATE, flag, *line)["nodes"], 2, flag)

    def test_a_variable_without_a_value_is_named(self):
        warnings = self.result(*SIMULATE, f"mpirun -np 8 -x NCCL_ALGO {PROGRAM}")["warnings"]
        self.assertIn("--env NCCL_ALGO=VALUE", warnings[0])

    def test_an_empty_line_is_not_taken_for_the_default_job(self):
        self.assert_refused([*SIMULATE, "--launcher", " "], "--launcher", "empty")

    def test_what_cannot_be_placed_is_refused(self):
        for line, cause in (
            (f"mpirun -np 12 {PROGRAM}", "12 processes do not make equal nodes of 8"),
            (f"mpirun -np $NP {PROGRAM}", "mpirun -np: expected a whole number"),
            (f"mpirun -H a:8,b:4 {PROGRAM}", "different numbers of slots"),
            (f"mpirun -np 32 -N 16 {PROGRAM}", "needs 16 GPUs per node"),
            ("mpirun -np 8 python train.py", "no nccl-tests program"),
            (f"ownrun -hostfile hosts {PROGRAM}", "no option"),
        ):
            with self.subTest(line):
                self.assert_refused([*SIMULATE, *shlex.split(line)], cause)
