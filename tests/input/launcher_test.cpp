// Launchers' lines, and the jobs that their manuals say they start on nodes of two sockets and eight GPUs.
#include "core/text.hpp"
#include "input/nccl_tests/flags.hpp"
#include "tests/support/catch.hpp"

using namespace collsim;
using namespace collsim::detail;

namespace {

/// "@" stands for the test program.
Scenario launched(std::string line, const std::vector<Override>& overrides = {}) {
  for (auto at = line.find('@'); at != std::string::npos; at = line.find('@'))
    line.replace(at, 1, "./build/all_reduce_perf");
  const std::vector<std::string> folded = fold_launcher_line({"dgx-h100", line}, "--launcher");
  REQUIRE(folded.at(3).ends_with("all_reduce_perf"));
  NcclTestsFlags flags;
  flags.set_launcher(parse_launcher_line(folded.at(2)));
  for (std::size_t at = 4; at < folded.size(); at += 2) {
    if (folded[at] == "-g") flags.set("ngpus", folded.at(at + 1));
    if (folded[at] == "-R") flags.set("local_register", folded.at(at + 1));
    if (folded[at] == "-r") flags.set("root", folded.at(at + 1));
    if (folded[at] == "--ppn") flags.set("ppn", folded.at(at + 1));
  }
  return flags.load("dgx-h100", overrides);
}

struct LaunchedShape {
  std::string_view line;
  int nodes;
  int gpus_per_node;
};

void check_shapes(const std::vector<LaunchedShape>& shapes) {
  for (const auto& [line, nodes, gpus] : shapes) {
    INFO(line);
    const Scenario scenario = launched(std::string(line));
    CHECK(scenario.nodes == nodes);
    CHECK(scenario.job.ranks_per_node() == gpus);
    CHECK(!scenario.notes.has("launcher-word-unread"));
  }
}

}  // namespace

TEST_CASE("launcher: Open MPI") {
  check_shapes({
      {"mpirun -np 32 -hostfile absent --bind-to none @", 4, 8},
      {"mpirun --allow-run-as-root -np 16 -H a:8,b:8 -mca btl ^openib --mca pml ucx -x PATH @", 2, 8},
      {"mpirun -np 8 -H a:8,b:8 @", 1, 8},
      {"mpirun -np 8 -H a:8,b:4 @", 1, 8},
      {"mpirun -np 8 -H a:8,b:8 --map-by node @", 2, 4},
      {"mpirun -np 8 -H a:8,b:8 --map-by NODE:PE=4 @", 2, 4},
      {"mpirun -np 8 -H a:8,b:8 --map-by socket:span @", 2, 4},
      {"mpirun -np 8 -H a:8,b:8 --map-by socket @", 1, 8},
      {"mpirun -np 4 -H a:8,b:8 -bynode @", 2, 2},
      {"mpirun -H a,a,b,b @", 2, 2},
      {"mpirun -H a:4 -H b:4 -H c:4 @", 3, 4},
      {"mpirun -np 8 -H a,b --oversubscribe @", 2, 4},
      {"mpirun -H a,b @ -g 8", 2, 8},
      {"mpirun -H a,b,c -npernode 2 @", 3, 2},
      {"mpirun -H a,b -npersocket 2 @", 2, 4},
      {"mpirun -np 3 -pernode @ -g 4", 3, 4},
      {"mpirun -n 8 -N 2 @", 4, 2},
      {"mpirun --np=8 --npernode=4 @", 2, 4},
      {"mpirun -c 6 --ppr 3:node @", 2, 3},
      {"mpirun -np 8 --map-by ppr:2:socket @", 2, 4},
      {"mpirun -np 12 --map-by ppr:3:package:pe=4 @", 2, 6},
      {"mpirun -np 4 --map-by=ppr:1:numa @", 2, 2},
      {"mpirun -np 8 --mca rmaps_base_mapping_policy ppr:2:node @", 4, 2},
      {"OMPI_MCA_rmaps_base_mapping_policy=ppr:4:node mpirun -np 8 @", 2, 4},
      {"mpirun -hostfile tests/data/host_files/open-mpi.txt @", 3, 4},
      {"mpirun -np 8 -machinefile tests/data/host_files/open-mpi.txt @", 2, 4},
      {"mpirun -np 6 --hostfile tests/data/host_files/open-mpi.txt --map-by node @", 3, 2},
      {"mpirun -N 1 --hostfile tests/data/host_files/open-mpi.txt @ -g 8", 3, 8},
      {"mpirun -hostfile tests/data/host_files/open-mpi.txt -host gpu02 @", 1, 4},
      {"mpirun -np 16 -H a:8,b:8 @ --ppn 4", 4, 4},
  });
}

TEST_CASE("launcher: MPICH, Intel MPI and Cray") {
  check_shapes({
      {"mpiexec -n 8 -ppn 4 -genv FI_PROVIDER verbs @", 2, 4},
      {"mpiexec.hydra -n 8 -hosts a,b @", 2, 4},
      {"mpiexec -n 16 -ppn 4 -hosts a,b @", 2, 8},
      {"mpiexec -f tests/data/host_files/hydra.txt @", 4, 2},
      {"mpiexec -n 16 -f tests/data/host_files/hydra.txt -launcher ssh -iface ib0 @", 4, 4},
      {"mpirun -n 6 -perhost 2 -bootstrap slurm @", 3, 2},
      {"mpirun -n 4 -rr -hosts a:4,b:4 @", 2, 2},
      {"I_MPI_PERHOST=2 mpirun -n 8 @", 4, 2},
      {"mpirun -genv I_MPI_PERHOST 1 -n 2 @ -g 8", 2, 8},
      {"mpiexec --envall --np=8 --ppn=4 --hostfile=$PBS_NODEFILE --no-vni --cpu-bind=depth -d 8 @", 2, 4},
      {"mpiexec -n 8 --ppn 4 --depth 8 --env FI_CXI_RX_MATCH_MODE=hybrid ./affinity.sh @", 2, 4},
      {"mpiexec -n16 -ppn4 -d8 @", 4, 4},
      {"aprun -n 8 -N 4 -d 16 -cc depth @", 2, 4},
      {"aprun -n8 -N2 -j1 @", 4, 2},
      {"aprun -n 8 -S 1 @", 4, 2},
  });
}

TEST_CASE("launcher: Slurm") {
  check_shapes({
      {"srun -N 2 --ntasks-per-node=8 --gpus-per-node=8 --mpi=pmix --exclusive @", 2, 8},
      {"srun -N 2 @", 2, 1},
      {"srun -N 2 --gres=gpu:8 @ -g 8", 2, 8},
      {"srun -lN4 -n8 -K1 -u @", 4, 2},
      {"srun -N 4 -n 2 @", 2, 1},
      {"srun --nodes=2-2 --ntasks 8 --ntasks-per-node 8 @", 2, 4},
      {"srun -n 8 --ntasks-per-no=2 @", 4, 2},
      {"srun -N 2 --gpus-per-node=4 --ntasks-per-gpu=1 @", 2, 4},
      {"srun -N 3 --gres=gpu:h100:2 --ntasks-per-gpu=1 @", 3, 2},
      {"srun -N 2 -G 12 --gpus-per-task=1 @", 2, 6},
      {"srun --gpus=16 --gpus-per-node=4 --ntasks-per-gpu=1 @", 4, 4},
      {"srun -N 2 --gpus-per-node=h100:8 --gpus-per-task=4 @ -g 4", 2, 8},
      {"srun -n 8 --gpus-per-node=4 @", 2, 4},
      {"srun -n 16 --tres-per-task=gres/gpu:1 --gpu-bind=none @", 2, 8},
      {"srun -n 8 --ntasks-per-socket=2 @", 2, 4},
      {"srun -w gpu[01-02],other -n 6 -c 8 @", 3, 2},
      {"srun -w a,a,b --ntasks-per-node=4 @", 2, 4},
      {"srun -w a -n 8 --ntasks-per-node=2 @", 4, 2},
      {"srun -F tests/data/host_files/hydra.txt --ntasks-per-node=3 @", 4, 3},
      {"srun -N 2 -n 16 -m block:cyclic -x bad01 -p gpu -t 10:00 -J nccl_perf @", 2, 8},
      {"srun -N 2 -n 8 -m plane=2 @", 2, 4},
      {"srun -N2 --ntasks-per-node=4 --container-image x.sqsh --container-workdir /opt/nccl_perf @", 2, 4},
      {"SLURM_NTASKS_PER_NODE=2 srun -N 3 @", 3, 2},
      {"salloc -N 4 --ntasks-per-node=8 srun -N 2 @", 2, 8},
      {"salloc -N 2 --ntasks-per-node=4 mpirun @", 2, 4},
      {"salloc -N 4 -n 16 mpirun -np 8 @", 2, 4},
      {"sbatch -N 2 --gres=gpu:4 --wrap='srun --ntasks-per-node=4 @'", 2, 4},
      {"#!/bin/bash\n#SBATCH -N 3\n#SBATCH --ntasks-per-node=2 # two\nmodule load nccl\nsrun @", 3, 2},
  });
}

TEST_CASE("launcher: wrappers and the shell") {
  check_shapes({
      {"mpirun -np 4 -N 2 numactl -N 0 -m 0 @", 2, 2},
      {"mpirun -np 4 -N 2 ./bind.sh -n 1 -N 8 @", 2, 2},
      {"mpirun -np 4 -N 2 nsys profile -o all_gather_perf @", 2, 2},
      {"mpirun -np 2 -N 1 --output-filename logs/all_gather_perf @ -g 2 -J out_perf", 2, 2},
      {"srun -N 2 bash -c 'ulimit -n 4096; @ -g 4 > x_perf 2>&1'", 2, 4},
      {"cd nccl_perf && time mpirun -np 4 \\\n -N 2 @ |& tee all_gather_perf # -g 4", 2, 2},
      {"mpirun\u00a0-np\u00a04 -N 2 -x LD_LIBRARY_PATH=$(dirname -n 1) @", 2, 2},
  });
  const Scenario unknown = launched("mpirun --new-option all_gather_perf -np 4 --newer 7 -N 2 --newest @");
  CHECK(unknown.nodes == 2);
  CHECK(unknown.notes.warnings.size() == 3);
}

TEST_CASE("launcher: scripts and terminal sessions") {
  check_shapes({
      {"# mpirun -np 16 -N 4 @", 4, 4},
      {"# mpirun -np 16 \\\n  -N 4 \\ \n  @", 4, 4},
      {"# mpirun -np 16 -N 4 @\nmpirun -np 4 -N 2 @", 2, 2},
      {"mpirun -np\n8\n-N 2\n-x NCCL_DEBUG=INFO\n@\n-g\n2", 4, 4},
      {"[login ~]$ salloc -N 2\n[login ~]$ srun --ntasks-per-node=4 @", 2, 4},
      {"#SBATCH\t-N 3\n#SBATCH --ntasks-per-node=2\nsrun @ -g 1\necho done", 3, 2},
      {"#SBATCH -N 4\nsrun -n 4 hostname\nls -N 1\necho \"starting all_reduce_perf\"\nsrun -n 8 @", 4, 2},
      {"#SBATCH -N 2\nexport SLURM_NTASKS_PER_NODE=4\nif [ -n \"$X\" ]; then date; fi\nsrun @", 2, 4},
      {"#SBATCH -N 2\nexport OMPI_MCA_rmaps_base_mapping_policy=ppr:2:node\nmpirun @", 2, 2},
      {"#PBS -l select=2:mpiprocs=4\nmpiexec -n 8 --ppn 4 @", 2, 4},
      {"mpirun -np 16 hostname; @ -g 2", 1, 2},
  });
}

TEST_CASE("launcher: variables reach the job as the launcher passes them") {
  using Env = std::map<std::string, std::string>;
  const Env tree = {{"NCCL_ALGO", "Tree"}};
  const auto [line, env] = GENERATE_REF(table<std::string, Env>({
      {"srun --export=NCCL_ALGO=Tree,LD_LIBRARY_PATH @", tree},
      {"NCCL_ALGO=Tree NCCL_PROTO=LL srun --export=NCCL_ALGO @", tree},
      {"NCCL_ALGO=Tree srun --export=NONE @", {}},
      {"NCCL_ALGO=Tree srun --export=ALL,NCCL_ALGO=Ring @", tree},
      {"srun --export=ALL,NCCL_ALGO=Tree,Ring @", tree},
      {"srun --export=\"ALL,NCCL_ALGO='Tree,Ring'\" @", {{"NCCL_ALGO", "Tree,Ring"}}},
      {"export NCCL_ALGO=Tree; mpirun -x NCCL_ALGO=$NCCL_ALGO @", tree},
      {"NCCL_ALGO=Ring mpirun -x NCCL_ALGO=Tree @", tree},
      {"mpirun --mca mca_base_env_list 'PATH;NCCL_ALGO=Tree' @", tree},
      {"NCCL_PROTO=LL mpiexec -genvnone -env NCCL_ALGO Tree @", tree},
      {"NCCL_PROTO=LL mpiexec --env=NCCL_ALGO=Tree env -u NCCL_PROTO @", tree},
      {"mpirun -xNCCL_ALGO=Tree @", tree},
      {"mpirun -x OFI_NCCL_TUNER_TYPE=Internal @", {{"OFI_NCCL_TUNER_TYPE", "Internal"}}},
      {"aprun -n 8 -e NCCL_ALGO=Tree @", tree},
      {"APPTAINERENV_NCCL_ALGO=Tree srun apptainer exec --nv x.sif @", tree},
      {"NCCL_PROTO=LL APPTAINERENV_NCCL_ALGO=Tree srun apptainer exec --cleanenv x.sif @", tree},
      {"srun apptainer exec --env A=b,NCCL_ALGO=Tree,Ring,C=d x.sif @", {{"NCCL_ALGO", "Tree,Ring"}}},
      {"NCCL_PROTO=LL env -i NCCL_ALGO=Tree srun @", tree},
      {"export NCCL_ALGO=Tree NCCL_PROTO=LL; unset NCCL_PROTO; srun @", tree},
      {"NCCL_PROTO=LL ./warm_up.sh\nNCCL_ALGO=Tree\nexport NCCL_ALGO\nsrun @", tree},
      {"NCCL_ALGO=Tree\nmpirun -x NCCL_ALGO=${NCCL_ALGO} @", tree},
      {"#SBATCH -N 1\nexport NCCL_ALGO=Tree NCCL_PROTO=LL\nsrun --export=NCCL_ALGO @", tree},
  }));
  INFO(line);
  CHECK(launched(line).job.env == env);
}

TEST_CASE("launcher: the number of variables is limited") {
  std::string line = "mpirun";
  for (int number = 0; number < 600; ++number) line.append(" -x NCCL_A").append(std::to_string(number));
  CHECK_THROWS_WITH(launched(line + " @"), ContainsSubstring("limit of 512"));
}

TEST_CASE("launcher: GPUs and hosts") {
  const auto devices = [](const std::string& line) { return launched(line).job.devices; };
  CHECK(devices("srun -n 2 --gpu-bind=map_gpu:6,2 @") == std::vector{6, 2});
  CHECK(devices("CUDA_VISIBLE_DEVICES=4,5 srun -n 2 --gres=gpu:8 @") == std::vector{0, 1});
  CHECK(devices("srun -n 2 --gres=gpu:8 env CUDA_VISIBLE_DEVICES=4,5 @") == std::vector{4, 5});

  const std::vector<Override> fabric = {{"/fabric/file", "tests/input/fabrics/topology.yaml"}};
  const auto hosts = [&](const std::string& line) { return join(launched(line, fabric).hosts, " "); };
  CHECK(hosts("srun -N 3 -x gpu0[1,3] @") == "gpu02 gpu04 gpu05");
  CHECK(hosts("srun -w gpu08,gpu03 @") == "gpu03 gpu08");
  CHECK(hosts("mpirun -np 8 -hostfile tests/data/host_files/open-mpi.txt @") == "gpu01 gpu02");
}

TEST_CASE("launcher: ranks that are dealt in turn are refused where they change the traffic") {
  const std::vector<Override> sendrecv = {{"/job/collective", "sendrecv"}};
  for (const auto& [line, option] :
       std::map<std::string, std::string>{{"srun -N 2 -n 8 -m cyclic @", "srun -m"},
                                          {"srun -N 2 -n 8 -m plane=2 @", "srun -m"},
                                          {"mpirun -np 8 -H a:8,b:8 --map-by node @", "--map-by"},
                                          {"mpirun -np 8 -N 4 --rank-by node @", "--rank-by"},
                                          {"mpiexec -n 8 -hosts a,b @", "-hosts"},
                                          {"mpiexec -hosts a:2,b:2,a:2,b:2 @", "-hosts"}}) {
    INFO(line);
    CHECK(launched(line).job.ranks_per_node() == 4);
    const auto is_refused = ContainsSubstring(option + ": the ranks are dealt");
    CHECK_THROWS_WITH(launched(line, sendrecv), is_refused);
    CHECK_THROWS_WITH(launched("NCCL_TESTS_SPLIT_MASK=0x3 " + line), is_refused);
    CHECK_THROWS_WITH(launched(line + " -R 2"), is_refused);
    CHECK_THROWS_WITH(launched(line + " -r 1", {{"/job/collective", "broadcast"}}), is_refused);
  }
  for (const char* line : {"mpirun -np 8 -H a:8,b:8 --map-by node --rank-by slot @", "mpirun -H a,b,a,b @",
                           "srun -N 2 -n 8 -m plane=4 @", "srun -N 2 -n 2 -m cyclic @ -g 4"})
    CHECK(launched(line, sendrecv).nodes == 2);
}

TEST_CASE("launcher: what is not read is refused by name") {
  const auto [line, cause] = GENERATE(table<std::string, std::string>({
      {"mpirun -np 8 -H a:8 @ : -np 8 -H b:8 @", "colon"},
      {"srun -N 1 -n 8 : -N 1 -n 4 @", "heterogeneous"},
      {"srun --het-group=0,1 @", "--het-group"},
      {"srun -n 8 --multi-prog ranks.conf @", "--multi-prog"},
      {"srun -N 2-4 @", "-N: \"2-4\""},
      {"srun -N 4 -n 6 @", "-n: 6 tasks"},
      {"srun -N 2 -n 32 --ntasks-per-node=8 @", "do not fit"},
      {"srun -N 2 -n 8 -m arbitrary @", "-m: \"arbitrary\""},
      {"srun -N 2 -n 8 -m plane=8 @", "planes of 8"},
      {"srun -N 2 -n 8 -m block,Pack @", "Pack"},
      {"srun -N 2 --sockets-per-node=2 @", "--sockets-per-node"},
      {"srun -N 2 --gpus-per-node=4 --ntasks-per-gpu=2 @", "--ntasks-per-gpu"},
      {"srun -N 2 --gres=gpu:4 --ntasks-per-node=8 @", "--gres: 4 GPUs"},
      {"srun -N 2 -n 8 --gpus-per-task=2 @", "--gpus-per-task"},
      {"srun -n 4 --gpus-per-socket=2 @", "--gpus-per-socket"},
      {"srun -n 2 --gpu-bind=mask_gpu:0x3,0xc @", "--gpu-bind"},
      {"srun -N 2 -n 8 --gpu-bind=per_task:2 @", "--gpu-bind: each process gets 2"},
      {"srun -N 2 -n 16 --gpu-bind=single:2 @", "--gpu-bind"},
      {"srun -N 2 -n 8 --gpus-per-node=8 --gpu-bind=closest @", "--gpu-bind: the cores decide"},
      {"docker run --gpus '\"device=4,5\"' image mpirun -np 2 @", "docker --gpus"},
      {"docker run -e NVIDIA_VISIBLE_DEVICES=4,5 image mpirun -np 2 @", "docker -e"},
      {"mpirun -np 16 $MPI_ARGS @", "$MPI_ARGS"},
      {"#PBS -l select=4:mpiprocs=4\nmpirun -np 16 @", "#PBS"},
      {"NCCL_ALGO=Tree; srun -N 2 @", "NCCL_ALGO: the script sets it without"},
      {"if [ $TREE ]; then export NCCL_ALGO=Tree; fi; srun @", "NCCL_ALGO: the script sets it under"},
      {"mpiexec -n 2 -hosts a,b,a,b @", "-hosts: the list comes back"},
      {"mpirun -np 8 -H a:4 b:4 @", "\"b:4\" would be the program"},
      {"srun -N 2 @\n@ -g 8", "second run"},
      {"srun -w $NODES --ntasks-per-node=8 @", "-w: \"$NODES\""},
      {"srun -N 2 mpirun -np 16 @", "several times"},
      {"salloc -N 2 @", "only allocates"},
      {"mpirun -np 16 --rankfile ranks @", "--rankfile"},
      {"mpirun --app appfile @", "--app"},
      {"mpirun -np 16 --map-by seq @", "\"seq\""},
      {"mpirun -np 16 --map-by ppr:1:core @", "ppr:1:core"},
      {"mpirun -np 16 --mca rmaps seq @", "--mca rmaps"},
      {"mpirun -np 8 -H a:8,b:8 -nolocal @", "-nolocal"},
      {"mpirun -np 12 -H a:8,b:8 @", "-H: 12 processes"},
      {"mpirun -np 32 -N 8 -H a,b @", "do not fit 2 hosts"},
      {"mpirun -N 8 -hostfile absent @", "-hostfile: \"absent\""},
      {"mpirun -np 2 --map-by node -hostfile absent @", "--map-by"},
      {"mpirun -hostfile tests/input/fabrics/topology.yaml @", "topology.yaml:2"},
      {"mpirun -np 8 --new-option ./bind.sh -N 4 @", "--new-option"},
      {"srun -N 2 --ntasks-per-rack=4 @", "--ntasks-per-rack"},
      {"srun -w a[1-600000] -w b[1-600000] @", "limit"},
      {"mpirun -np 8 stray -N 4 @", "\"stray\""},
      {"mpirun \u2013np 8 @", "hyphens"},
      {"mpirun -np 8 @; mpirun -np 16 @", "second run"},
      {"mpiexec -configfile job.txt @", "-configfile"},
      {"NCCL_ALGO=Ring jsrun -n 4 -g 1 @", "jsrun"},
      {"env NCCL_ALGO=Ring ownrun -np 4 @", "ownrun"},
  }));
  INFO(line);
  CHECK_THROWS_WITH(launched(line), ContainsSubstring(cause));
}
