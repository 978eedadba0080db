#include "input/nccl_tests/measured_run.hpp"

#include <fmt/format.h>

#include "core/text.hpp"
#include "input/parts/catalogue.hpp"
#include "tests/input/imported_text.hpp"
#include "tests/support/catch.hpp"

using namespace collsim;
using namespace collsim::detail;

namespace {

constexpr const char* kLogHeader =
    "#       size         count      type   redop    root     time   algbw   busbw #wrong     time   algbw   "
    "busbw #wrong\n"
    "#        (B)    (elements)                               (us)  (GB/s)  (GB/s)            (us)  (GB/s)  "
    "(GB/s)\n";
constexpr const char* kLogFooter = "# Out of bounds values : 0 OK\n# Avg bus bandwidth    : 50.1\n#\n";
// An all_reduce on four ranks.
constexpr const char* kLogRows =
    "     1048576        262144     float     sum      -1    50.00   20.97   31.46      0    49.00   21.40   "
    "32.10      0\n"
    "  1073741824     268435456     float     sum      -1    20000   53.69   80.53      0    20010   53.66   "
    "80.49      0\n";

std::string log_preamble(const std::vector<std::string>& hosts, int per_host, int groups = 1) {
  std::string text =
      "# nThread 1 nGpus 1 minBytes 8 maxBytes 1073741824 step: 2(factor) warmup iters: 5 iters: 30 agg "
      "iters: 1 "
      "validation: 1 graph: 0\n#\n# Using devices\n";
  for (int rank = 0; rank < per_host * std::ssize(hosts); ++rank) {
    text += fmt::format(
        "#  Rank {:2} Group {:2} Pid {:6} on {:>10} device {:2} [0000:{}b:00] NVIDIA H100 80GB HBM3\n", rank,
        rank % groups, 700 + rank, hosts[rank / per_host], rank % per_host, rank % per_host);
  }
  return text;
}

std::string clean_log() { return log_preamble({"alpha", "7beta"}, 2) + kLogHeader + kLogRows + kLogFooter; }

std::string log_with(const std::string& text, const std::string& from, const std::string& to) {
  return replaced(text, {{from, to}});
}

std::string log_prefixed(const std::string& text, const std::string& prefix) {
  return prefix + log_with(text, "\n", "\n" + prefix);
}

Scenario eight_gpu_base() {
  Scenario base;
  base.node.gpu = find_gpu("h100-sxm5-80gb")->part;
  base.node.sockets.resize(1);
  for (int gpu = 0; gpu < 8; ++gpu) {
    base.node.sockets[0].push_back({.kind = Item::Kind::Gpu, .number = gpu});
    base.job.devices.push_back(gpu);
  }
  base.node.sockets[0].push_back({.kind = Item::Kind::Nic, .ports = {{.name = "mlx5_0"}}});
  return base;
}

MeasuredRun only_run(const std::string& text) {
  const auto runs = parse_nccl_log(text, "a.log");
  REQUIRE(runs.size() == 1);
  return runs[0];
}

Scenario scenario_of_log(const std::string& text, const Scenario& base = eight_gpu_base()) {
  return scenario_for_run(only_run(text), base);
}

}  // namespace

TEST_CASE("a log reads the same however it was launched, interrupted or pasted") {
  const std::string info = ":71:72 [0] NCCL INFO Launch mode 3 Parallel\n";
  const std::string clean = clean_log();
  const std::string text = GENERATE_COPY(
      as<std::string>{}, clean, log_prefixed(clean, "[1,0]<stdout>:"), log_prefixed(clean, " 0: "),
      log_prefixed(clean, "2025-03-01T10:00:00Z [pod/launcher] "), log_prefixed(clean, "> "),
      log_with(clean, "#", ""), log_with(clean, "  ", "\t"), log_with(clean, "  ", "\xC2\xA0"),
      log_with(clean, "    ", " | "), log_with(clean, kLogHeader, ""),
      log_with(clean, "  1073741824 ", "7beta" + info + "  1073741824 "),
      log_with(clean, "-1    20000", "-1alpha" + info + "alpha" + info + "    20000"),
      log_with(clean, "-1    20000", "-17beta" + info + "7beta" + info + "    20000"),
      log_with(clean, "80.53      0", "80.53      0other" + info),
      log_prefixed(log_with(clean, "-1    20000", "-1\nalpha:1:2 [0] init.cc:3 NCCL WARN x\n    20000"),
                   "0: "),
      log_with(clean, "  1073741824 ", "alpha:1:2 [0] NCCL INFO cut of  1073741824 "),
      log_with(clean, "20000", "200[1,0]<stdout>:00"),
      log_with(clean, "7beta device  1", "x-[1,0]<stdout>:y device  1"));
  CAPTURE(text);
  const MeasuredRun run = only_run(text);
  REQUIRE(run.rows.size() == 2);
  CHECK(run.rows[0].time.us() == 50);
  CHECK(run.rows[1].size == kGiB);
  CHECK(run.rows[1].time.us() == 20000);
  CHECK(run.hosts() == std::vector<std::string>{"alpha", "7beta"});

  const Scenario scenario = scenario_for_run(run, eight_gpu_base());
  CHECK(scenario.job.collective == Collective::AllReduce);
  CHECK(scenario.nodes == 2);
  CHECK(scenario.job.devices == std::vector{0, 1});
  CHECK(scenario.job.iterations == 30);
  CHECK(scenario.notes.warnings.empty());
}

TEST_CASE("the columns tell the collective and the ranks where the log names neither") {
  using enum Collective;
  const auto [columns, row, collective, ranks] = GENERATE(table<const char*, const char*, Collective, int>({
      {"", "1073741824 16777216 float 10000 107.37 100.66 N/A", AllGather, 16},
      {"", "1073741824 33554432 float 10000 93.95 93.95 0e+00", AllGather, 8},
      {"", "1073741824 268435456 float 10000 107.37 107.37 0e+00", SendRecv, 8},
      {"redop", "1073741824 33554432 float 10000 107.37 93.95 N/A", AllToAll, 8},
      {"redop", "1073741824 33554432 half sum 10000 107.37 100.66 N/A", ReduceScatter, 16},
      {"redop", "1073741824 268435456 float sum 10000 107.37 208.04 2e-07", AllReduce, 32},
      {"root", "1073741824 268435456 float 0 10000 107.37 107.37 N/A", Broadcast, 8},
      {"redop root", "1073741824 268435456 float sum 3 10000 107.37 107.37 0", Reduce, 8},
      {"redop root", "1073741824 33554432 float none -1 10000 107.37 93.95 0 10000 107.37 93.95 N/A",
       AllToAll, 8},
      {"redop root", "1073741824 33554432 float none -1 10000 107.37 93.95 0 10000 107.37 93.95 0", AllGather,
       8},
      {"redop root", "1073741824 268435456 float sum -1 10000 107.37 107.37 0 10000 107.37 107.37 N/A",
       SendRecv, 8},
      {"redop root", "1073741824 268435456 float sum -1 10000 107.37 107.37 0 10000 107.37 107.37 0",
       AllReduce, 2},
  }));
  CAPTURE(row);
  const Scenario scenario =
      scenario_of_log(fmt::format("# size count type {} time algbw busbw error\n{}\n", columns, row));
  CHECK(scenario.job.collective == collective);
  CHECK(scenario.nodes * std::ssize(scenario.job.devices) == ranks);
}

TEST_CASE("what a log leaves open is asked for") {
  Scenario base = eight_gpu_base();
  const std::string gather = "1073741824 33554432 float none 0 10000 107.37 93.95 N/A\n";
  CHECK_THROWS_WITH(scenario_of_log(gather), ContainsSubstring("gather and scatter; give --collective"));
  base.job.collective = Collective::Scatter;
  CHECK(scenario_of_log(gather, base).job.collective == Collective::Scatter);

  const std::string large = "1073741824 268435456 float sum -1 100000 10.74 21.45 0\n";
  CHECK_THROWS_WITH(scenario_of_log(large), ContainsSubstring("give --nodes"));
  base.nodes = 128;
  CHECK(scenario_of_log(large, base).nodes == 128);

  CHECK_THROWS_WITH(scenario_of_log("# Collective test starting: hypercube_perf\n" + clean_log()),
                    ContainsSubstring("hypercube_perf"));
  CHECK_THROWS_WITH(scenario_of_log(log_with(clean_log(), "7beta device  1", "gamma device  1")),
                    ContainsSubstring("equal numbers"));
  CHECK_THROWS_WITH(parse_nccl_log("hello\n", "a.log"), ContainsSubstring("a.log: no nccl-tests output"));
}

TEST_CASE("a row that cannot be used is named") {
  const auto [tail, warning] = GENERATE(table<const char*, const char*>({
      {"  2147483648     536870912     float     sum      -1", "a.log:12: left out: the row is cut off"},
      {"  2147483648     536870912     float     sum      -1    400",
       "a.log:12: left out: the row is cut off"},
      {"  2147483648     536870912     quad     sum      -1    40000   53.69   80.53  0\n",
       "a.log:12: left out"},
      {"  2147483648     536870912     float     sum      -1    0.00   53.69   80.53  0\n",
       "a.log:12: left out"},
      {"  2147483648     536870912     float     sum      -1 x\n 4 12 7 1\n", "a.log:12: left out"},
      {"alpha: Test NCCL failure common.cu:958 'remote process exited'\n", "the run died"},
  }));
  const MeasuredRun run = only_run(log_preamble({"alpha", "beta"}, 2) + kLogHeader + kLogRows + tail);
  CHECK(run.rows.size() == 2);
  CHECK_THAT(join(texts_of(run.notes.warnings)), ContainsSubstring(warning));
}

TEST_CASE("a file may hold several tests, and a table several sweeps") {
  const std::string died = log_preamble({"alpha"}, 2);
  const std::string two_types =
      died + kLogHeader + kLogRows + log_with(kLogRows, "float", "int32") + kLogFooter;
  const auto runs =
      parse_nccl_log(died + "$ ./build/all_reduce_perf -g 1\n" + two_types + clean_log(), "a.log");
  REQUIRE(runs.size() == 4);
  CHECK_THROWS_WITH(scenario_for_run(runs[0], eight_gpu_base()),
                    ContainsSubstring("a.log:1: the run has no rows"));
  CHECK(runs[1].program == "all_reduce_perf");
  CHECK(runs[2].dtype.name == "int32");
  CHECK(runs[3].program.empty());

  std::string one_size_each;
  for (const auto row : split(trim(kLogRows), '\n')) {
    one_size_each += fmt::format("{}{}{}\n{}", log_preamble({"alpha"}, 4), kLogHeader, row, kLogFooter);
  }
  CHECK(only_run(one_size_each).rows.size() == 2);
}

TEST_CASE("zero sizes stay, wrong values are noticed, and a host's time is not taken for the GPU's") {
  const MeasuredRun run = only_run(
      "0 0 float none -1 1.50 0.00 0.00 N/A 1.40 0.00 0.00 N/A\n# Out of bounds values : 4 FAILED\n");
  CHECK(run.rows.at(0).size == Bytes(0));
  CHECK(run.wrong_values);
  const auto host_timed = only_run(log_with(log_with(clean_log(), "   time", "cputime"), "20000", " 4.10"));
  CHECK(host_timed.rows.at(1).time.us() == Approx(20000).epsilon(0.001));
}

TEST_CASE("the log's version, variables, devices and groups reach the scenario") {
  const std::string messages =
      "NCCL version 2.21.5+cuda12.4\nalpha:1:1 [0] NCCL INFO NCCL_MAX_NCHANNELS set by environment to 4.\n"
      "alpha:1:1 [0] NCCL INFO NCCL_IB_HCA set to mlx5_9\nalpha:1:1 [0] NCCL INFO Channel 00 : 0 -> 2 via "
      "NET/IB/0\n";
  const std::string text = "CUDA_VISIBLE_DEVICES=5,3 mpirun -x NCCL_ALGO=Ring all_reduce_perf\n" +
                           log_preamble({"alpha", "beta"}, 2) + messages + kLogHeader + kLogRows + kLogFooter;
  const Scenario scenario = scenario_of_log(text);
  CHECK(scenario.job.nccl == NcclVersion{2, 21});
  CHECK(scenario.job.env ==
        std::map<std::string, std::string>{{"NCCL_ALGO", "Ring"}, {"NCCL_MAX_NCHANNELS", "4"}});
  CHECK(scenario.job.devices == std::vector{5, 3});
  CHECK(only_run(text).network.gdr == false);

  Scenario addressed = eight_gpu_base();
  addressed.node.sockets[0][6].bus_id = "0000:0B:00.0";
  addressed.node.sockets[0][2].bus_id = "0000:1B:00.0";
  addressed.node.gpu = find_gpu("a100-sxm4-80gb")->part;
  CHECK(scenario_of_log(clean_log(), addressed).job.devices == std::vector{6, 2});
  CHECK_THAT(scenario_of_log(clean_log(), addressed).notes.warnings.at(0).text,
             ContainsSubstring("NVIDIA H100"));

  CHECK(scenario_of_log(log_preamble({"a", "b", "c", "d"}, 8, 8) + kLogRows).job.env.at("NCCL_TESTS_SPLIT") ==
        "MOD 8");
  CHECK(scenario_of_log(log_preamble({"pod", "pod"}, 2) + kLogRows).nodes == 2);
}

TEST_CASE("the JSON of -J is read, also when the run was killed") {
  const std::string json = R"({"version":3,"args":["/opt/all_gather_perf","-g","4"],
    "env":["TOKEN=secret","NCCL_PROTO=Simple"],"nccl_version":22703,
    "config":{"nthreads":1,"ngpus":4,"iterations":20,"graph":0,"blocking_collectives":"false","devices":[
      {"rank":0,"group":0,"hostname":"alpha","device":0},{"rank":4,"group":0,"hostname":"beta","device":0}]},
    "results":[
      {"size":1048576,"count":32768,"type":"float","redop":"none","root":"    -1",
       "out_of_place":{"time":50.0,"alg_bw":20.97152,"bus_bw":18.35008,"nwrong":null}},
      {"size":2097152,"count":65536,"type":"float","redop":"none","root":"    -1","out_of_place":null,
       "in_place":{"time":80.0,"alg_bw":26.2144,"bus_bw":22.9376,"nwrong":null}}],
    "out_of_bounds":{"count":0,"okay":"true"}})";
  const Scenario scenario = scenario_of_log(json);
  CHECK(only_run(json).rows.at(1).time.us() == 80);
  CHECK(scenario.job.collective == Collective::AllGather);
  CHECK(scenario.nodes == 2);
  CHECK(scenario.job.gpus_per_thread == 4);
  CHECK(scenario.job.env == std::map<std::string, std::string>{{"NCCL_PROTO", "Simple"}});
  CHECK(scenario.notes.warnings.empty());

  const MeasuredRun killed = only_run(json.substr(0, json.find("26.2")));
  CHECK(killed.rows.size() == 1);
  CHECK_THAT(join(texts_of(killed.notes.warnings)), ContainsSubstring("last whole result"));
}

TEST_CASE("an echoed command line gives the registration") {
  const auto registration = [](const std::string& command) {
    return scenario_of_log(command + "\n" + log_preamble({"alpha", "beta"}, 2) + kLogHeader + kLogRows +
                           kLogFooter)
        .job.registration;
  };
  CHECK(registration("mpirun ./all_reduce_perf -b 8 -R 2") == Registration::Symmetric);
  CHECK(registration("all_reduce_perf -R1 -e 1G") == Registration::Local);
  CHECK(registration("all_reduce_perf --local_register=1") == Registration::Local);
  CHECK(registration("bsub -R 2 all_reduce_perf") == Registration::None);
}

TEST_CASE("a launcher's label may come before every write") {
  const std::string label = GENERATE(as<std::string>{}, "[0] ", " 0: ", "Wed May  8 10:11:12 2024<stdout>:",
                                     "Wed May  8 10:11:12 2024[1,0]<stdout>:", "2025-03-01T10:00:00Z ",
                                     "[job-a@1,0][alpha:71]<stdout>: ", "\x1b[36m(pid=71)\x1b[0m ");
  std::string later = label;
  std::ranges::replace(later, '2', '3');
  const std::string text =
      log_with(log_with(log_prefixed(clean_log(), label), "-1    ", "-1" + later + "    "), "      0    ",
               "      0" + later + "    ");
  CAPTURE(text);
  const MeasuredRun run = only_run(text);
  REQUIRE(run.rows.size() == 2);
  CHECK(run.rows[1].time.us() == 20000);
  CHECK(run.hosts() == std::vector<std::string>{"alpha", "7beta"});
  CHECK(scenario_for_run(run, eight_gpu_base()).notes.warnings.empty());
}

TEST_CASE("a label may touch the size, or stand inside a host's name") {
  CHECK(only_run(log_with(clean_log(), "\n  1073741824 ", "\n[RESULT]:1073741824 ")).rows.at(1).size == kGiB);
  const std::string torn =
      log_with(log_prefixed(clean_log(), "[0] "), "7beta device  1", "7b[0] eta device  1");
  CHECK(only_run(torn).hosts() == std::vector<std::string>{"alpha", "7beta"});
}

TEST_CASE("copies of a build without MPI are not taken for a run that died") {
  const std::string first = log_preamble({"alpha"}, 4);
  const std::string second = log_preamble({"beta"}, 4);
  const std::string table = std::string(kLogHeader) + kLogRows;
  const auto settings = first.find("#  Rank");
  const std::string text = GENERATE_COPY(
      as<std::string>{}, first + second + kLogHeader + table + kLogRows + kLogFooter + kLogFooter,
      first + table + second + kLogFooter + table + kLogFooter,
      first.substr(0, settings) + first + second.substr(settings) + table);
  CAPTURE(text);
  CHECK(only_run(text).copies == 2);
  CHECK_THROWS_WITH(scenario_of_log(text), ContainsSubstring("without MPI=1"));
}

TEST_CASE("one process where the launcher started several is a build without MPI") {
  const std::string one_process =
      log_with(log_preamble({"alpha"}, 4), "nGpus 1", "nGpus 4") + kLogRows + kLogFooter;
  CHECK(only_run("mpirun -np 2 all_reduce_perf -g 4\n" + one_process).notes.has("built-without-mpi"));
  CHECK(only_run("mpirun -np 1 all_reduce_perf -g 4 -n 50\n" + one_process).notes.warnings.empty());
}

TEST_CASE("two GPU models in one job are named") {
  const auto warnings = [](const std::string& last) {
    std::string text = clean_log();
    const std::string model = "NVIDIA H100 80GB HBM3";
    return join(
        texts_of(scenario_of_log(text.replace(text.rfind(model), model.size(), last)).notes.warnings));
  };
  CHECK_THAT(warnings("NVIDIA H200"), ContainsSubstring("\"NVIDIA H200\" (rank 3 on \"7beta\")"));
  CHECK(warnings("NVIDIA H100 80GB H").empty());
}

TEST_CASE("an echoed launcher's own ways to pass a variable count") {
  for (const std::string command :
       {"srun --export=ALL,NCCL_ALGO=Tree,PATH", "# mpiexec -genv NCCL_ALGO Tree"})
    CHECK(only_run(command + " all_reduce_perf\n" + clean_log()).launch.env.at("NCCL_ALGO") == "Tree");
}

TEST_CASE("only the blocking mode that times a barrier warns of it") {
  const auto warns = [](const std::string& mode) {
    const Scenario scenario = scenario_of_log(
        log_with(clean_log(), "# Using devices", "# Blocking Enabled: " + mode + "\n# Using devices"));
    CHECK(scenario.job.blocking);
    return scenario.notes.has("barrier-not-modelled");
  };
  CHECK(warns("wait and barrier after each inner iteration (-m)"));
  CHECK(!warns("wait after each inner iteration (-m), no barrier"));
  CHECK(!warns("wait and barrier after each outer iteration (-n); time excludes barrier"));
}
