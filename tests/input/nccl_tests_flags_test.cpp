#include "input/nccl_tests/flags.hpp"

#include "tests/support/catch.hpp"

using namespace collsim;
using namespace collsim::detail;

namespace {

Scenario dgx_with_flags(const std::map<std::string, std::string>& values,
                        const std::vector<Override>& changes = {}) {
  NcclTestsFlags flags;
  for (const auto& [name, value] : values) flags.set(name, value);
  return flags.load("dgx-a100", changes);
}

}  // namespace

TEST_CASE("GPUs per node are --ppn x -t x -g, and -g 1 alone uses them all") {
  CHECK(dgx_with_flags({}).job.devices.size() == 8);
  CHECK(dgx_with_flags({{"ngpus", "1"}}).job.devices.size() == 8);
  CHECK(dgx_with_flags({{"ngpus", "4"}}).job.devices == std::vector{0, 1, 2, 3});
  CHECK(dgx_with_flags({{"nthreads", "3"}, {"ngpus", "1"}}).job.devices.size() == 3);
  CHECK(dgx_with_flags({{"ppn", "1"}, {"ngpus", "1"}}).job.devices.size() == 1);

  const Job job = dgx_with_flags({{"ppn", "2"}, {"nthreads", "1"}, {"ngpus", "3"}}).job;
  CHECK(job.devices.size() == 6);
  CHECK(job.gpus_per_thread == 3);
  CHECK(dgx_with_flags({{"ngpus", "2"}}, {{"/job/devices", "[5, 2, 7]", "--devices"}}).job.devices ==
        std::vector{5, 2});
  CHECK_THROWS_WITH(dgx_with_flags({{"ppn", "8"}, {"ngpus", "2"}}),
                    ContainsSubstring("needs 16 GPUs per node"));
}

TEST_CASE("size flags change only what they name") {
  const auto range = [](const std::map<std::string, std::string>& values) {
    return std::get<SizeRange>(dgx_with_flags(values).job.sizes);
  };
  CHECK(range({{"maxbytes", "1g"}}).max == kGiB);
  CHECK(range({{"maxbytes", "1g"}}).min == Bytes(8));
  CHECK(range({{"maxbytes", "1g"}}).factor == 2);
  CHECK(range({{"stepbytes", "2M"}}).factor == 1);
  CHECK(range({{"stepbytes", "2M"}, {"stepfactor", "4"}}).factor == 4);
  CHECK(range({{"stepfactor", "1.5"}}).factor == 1);
  CHECK_THROWS_WITH(range({{"minbytes", "2G"}, {"maxbytes", "1G"}}), ContainsSubstring("above the last"));
  CHECK_THROWS_WITH(range({{"minbytes", "lots"}}), ContainsSubstring("-b/--minbytes"));
}

TEST_CASE("the flags of the timed loop reach the job") {
  const Job job = dgx_with_flags({{"iters", "0x10"},
                                  {"check", "0"},
                                  {"blocking", "2"},
                                  {"cudagraph", "100"},
                                  {"root", "7"},
                                  {"datatype", "double"},
                                  {"op", "max"}})
                      .job;
  CHECK(job.iterations == 16);
  CHECK((!job.check && job.blocking && job.cuda_graph));
  CHECK(job.root == 7);
  CHECK(job.dtype.size == Bytes(8));
  CHECK(job.reduction == "max");
  CHECK_THROWS_WITH(dgx_with_flags({{"root", "8"}}), ContainsSubstring("ranks are 0 to 7"));
  CHECK_THROWS_WITH(dgx_with_flags({{"iters", GENERATE("0", "nan", "1e99", "")}}),
                    ContainsSubstring("-n/--iters"));
}

TEST_CASE("a flag warns only if it would change the timing") {
  const auto warnings = [](const std::string& name, const std::string& value) {
    return dgx_with_flags({{name, value}}).notes.warnings.size();
  };
  CHECK(warnings("agg_iters", "1") + warnings("local_register", "0") + warnings("timeout", "60") == 0);
  CHECK(warnings("agg_iters", "4") == 1);
  CHECK(warnings("warmup_iters", "0") == 1);
  CHECK(warnings("blocking", "1") == 1);
  CHECK(warnings("blocking", "2") + warnings("blocking", "3") == 0);
  CHECK(warnings(GENERATE("datatype", "op", "root"), "all") == 1);
  CHECK_THROWS_WITH(warnings("cta_policy", "NCCL_DEBUG=INFO"), ContainsSubstring("--env"));
}

TEST_CASE("-R chooses the registration, which a saved scenario keeps") {
  CHECK(dgx_with_flags({}, {{"/job/register", "local"}}).job.registration == Registration::Local);
  CHECK(dgx_with_flags({}, {{"/job/register", "2"}}).job.registration == Registration::Symmetric);
  CHECK(dgx_with_flags({{"local_register", "0"}}, {{"/job/register", "local"}}).job.registration ==
        Registration::None);
  const Scenario symmetric = dgx_with_flags({{"local_register", "2"}});
  CHECK(parse_scenario(scenario_to_json(symmetric)).job.registration == Registration::Symmetric);
  CHECK_THROWS_WITH(dgx_with_flags({{"local_register", "3"}}), ContainsSubstring("2 (symmetric)"));
  CHECK_THROWS_WITH(dgx_with_flags({}, {{"/job/register", "symetric"}}), ContainsSubstring("symmetric"));
}

TEST_CASE("with several ranks on a GPU, the flags count ranks") {
  const std::vector<Override> shared = {{"/job/ranks_per_gpu", "2"}, {"/job/nccl", "2.30"}};
  CHECK(dgx_with_flags({{"nthreads", "4"}}, shared).job.devices == std::vector{0, 1});
  CHECK(dgx_with_flags({{"root", "15"}}, shared).job.root == 15);
  CHECK(parse_scenario(scenario_to_json(dgx_with_flags({}, shared))).job.ranks_per_node() == 16);
  CHECK_THROWS_WITH(dgx_with_flags({{"nthreads", "3"}}, shared), ContainsSubstring("no multiple"));
  CHECK_THROWS_WITH(dgx_with_flags({}, {shared[0]}), ContainsSubstring("2.30 or later"));
  CHECK_THROWS_WITH(dgx_with_flags({}, {{"/job/ranks_per_gpu", "17"}, shared[1]}),
                    ContainsSubstring("at most 128 ranks"));
}
