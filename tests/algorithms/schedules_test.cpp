#include <set>

#include "algorithms/checker.hpp"
#include "planner/channels/send_order.hpp"
#include "planner/choice.hpp"
#include "planner/wiring.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/systems.hpp"

using namespace collsim;
using namespace collsim::detail;
using namespace collsim::detail::testing;

namespace {

/// Proves everything that NCCL could run on the system, and returns the algorithms among that.
std::set<Algorithm> prove_all(const Scenario& scenario) {
  const Plan plan = plan_for(scenario);
  std::set<Algorithm> proven;
  for (std::size_t index = 0; index < kCollectiveNames.size(); ++index) {
    const auto collective = static_cast<Collective>(index);
    for (const Choice& choice : candidates(plan, collective, kGiB)) {
      if (choice.protocol == Protocol::LL128) continue;  // its steps are LL's
      const int channels = std::min(choice.channels, 2);
      const auto schedule =
          make_schedule(plan, {collective, choice.algorithm, choice.protocol, channels, plan.size() - 2});
      // Less than one loop, and several loops with a ragged end.
      for (const std::int64_t part : {1, 13}) {
        const Bytes size(part * (collective == Collective::SendRecv ? 1 : plan.size()));
        INFO(name_of(collective) << " by " << name_of(choice.algorithm) << " " << name_of(choice.protocol)
                                 << ", " << size.count() << " B");
        CHECK_THAT(find_flaw(*schedule, size, Bytes(2)).value_or(""), Catch::Matchers::Equals(""));
      }
      proven.insert(choice.algorithm);
    }
  }
  return proven;
}

/// A real schedule with one thing wrong.
class Sabotaged : public Schedule {
 public:
  enum class Flaw { DropsWait, AddsInputTwice, WaitsInCircle };
  Sabotaged(const Plan& plan, const Shape& shape, Flaw flaw)
      : Schedule(plan, shape), sound_(make_schedule(plan, shape)), flaw_(flaw) {}

  void add_streams(int round, int channel, Streams& streams) const override {
    Streams sound;
    sound_->add_streams(round, channel, sound);
    for (StreamId id = 0; id < sound.size(); ++id) {
      std::vector<StreamWait> waits(sound.waits(id).begin(), sound.waits(id).end());
      if (flaw_ == Flaw::DropsWait && id == 1) waits.clear();
      if (flaw_ == Flaw::WaitsInCircle) waits.front().lag = 0;
      streams.add(sound[id], sound.from(id), sound.to(id), waits);
    }
  }
  [[nodiscard]] Chunking chunking(Bytes size, Bytes chunk) const override {
    return sound_->chunking(size, chunk);
  }
  [[nodiscard]] StepContent content(const Streams& streams, const Chunking& chunking,
                                    StepAddress at) const override {
    StepContent step = sound_->content(streams, chunking, at);
    step.adds_input = step.adds_input || flaw_ == Flaw::AddsInputTwice;
    return step;
  }

 private:
  std::unique_ptr<Schedule> sound_;
  Flaw flaw_;
};

}  // namespace

TEST_CASE("every schedule computes its collective") {
  using enum Algorithm;
  using Set = std::set<Algorithm>;
  Set proven;
  // Returns NCCL's own among the proven algorithms, so that an added row needs no edit here.
  const auto prove = [&](const Scenario& scenario) {
    Set found = prove_all(scenario);
    proven.insert(found.begin(), found.end());
    found.erase(found.upper_bound(P2P), found.end());
    return found;
  };
  const Changes three_gpus{{"/job/devices", "[2, 0, 1]"}};
  CHECK(prove(preset_with("dgx-1v", 1, {{"/job/devices", "[0, 1]"}})) == Set{Ring, Tree, P2P});
  CHECK(prove(preset_with("dgx-h100", 1)) == Set{Ring, Tree, NVLS, P2P});
  CHECK(prove(preset_with("dgx-h100", 3, with_sharp(three_gpus))) ==
        Set{Ring, Tree, CollNetChain, CollNetDirect, NVLS, NVLSTree, P2P});
  for (const int nodes : {2, 7, 8}) {
    CHECK(prove(preset_with("dgx-h100", nodes, {{"/job/devices", "[0]"}})) == Set{Ring, Tree, PAT, P2P});
  }
  for (const char* devices : {"[0, 1]", "[2, 0, 1]", "[0, 1, 2, 3, 4, 5, 6, 7]"})
    prove(preset_with("dgx-h100", 1, {{"/job/devices", devices}, {"/job/register", "symmetric"}}));
  CHECK(proven == Set(kAlgorithms.begin(), kAlgorithms.end()));
}

TEST_CASE("heads reduce for the GPUs that have no NIC") {
  const Plan plan =
      plan_for(preset_with("dgx-h100", 2, with_sharp({{"/job/env/NCCL_IB_HCA", "=mlx5_0,mlx5_4"}})));
  for (const Algorithm algorithm : {Algorithm::NVLS, Algorithm::NVLSTree, Algorithm::CollNetDirect}) {
    const auto schedule = make_schedule(plan, {Collective::AllReduce, algorithm, Protocol::Simple, 2});
    CHECK_THAT(find_flaw(*schedule, Bytes(90), Bytes(2)).value_or(""), Catch::Matchers::Equals(""));
  }
}

TEST_CASE("sends over many hosts are batches that follow each other in their lanes") {
  const char* release = GENERATE("2.21", "2.27", "2.30");
  const Plan plan =
      plan_for(preset_with("dgx-h100", 11, {{"/job/devices", "[0, 1]"}, {"/job/nccl", release}}));
  for (const Collective collective : {Collective::AllToAll, Collective::Gather, Collective::Scatter}) {
    const auto schedule =
        make_schedule(plan, {collective, Algorithm::P2P, Protocol::Simple, plan.p2p_channels, 3});
    const std::vector<ScheduleTask> tasks = schedule->tasks(0);
    // One lane, and 22 peers in batches of eight.
    REQUIRE(std::ssize(tasks) == 3L * plan.p2p_channels);
    CHECK(tasks.front().follows == -1);
    CHECK(tasks.back().follows == 2 * plan.p2p_channels - 1);
    CHECK_THAT(find_flaw(*schedule, Bytes(44), Bytes(1)).value_or(""), Catch::Matchers::Equals(""));
  }
}

TEST_CASE("each release visits its peers in its own order") {
  const auto nodes_visited = [](const char* release) {
    const Plan plan = plan_for(preset_with("dgx-h100", 7, {{"/job/devices", "[0]"}, {"/job/nccl", release}}));
    std::vector<Rank> peers(send_order(plan).turns());
    for (int turn = 0; turn < std::ssize(peers); ++turn) peers[turn] = send_order(plan).receiver(turn, 0);
    return peers;
  };
  CHECK(nodes_visited("2.21") == std::vector{0, 3, 4, 1, 6, 2, 5});
  CHECK(nodes_visited("2.27") == std::vector{0, 1, 3, 6, 2, 5, 4});
}

TEST_CASE("sends reach every rank of unequal domains") {
  const char* release = GENERATE("2.21", "2.27", "2.30");
  const Scenario scenario = preset_with("dgx-h100", 3, {{"/job/nccl", release}});
  const Plan plan =
      make_plan(build_cluster(scenario), scenario.job, {{0, 0}, {0, 1}, {0, 2}, {1, 0}, {2, 0}, {2, 1}});
  for (const Collective collective : {Collective::AllToAll, Collective::Gather, Collective::Scatter}) {
    const auto schedule = make_schedule(plan, {collective, Algorithm::P2P, Protocol::Simple, 1, 3});
    CHECK_THAT(find_flaw(*schedule, Bytes(12), Bytes(1)).value_or(""), Catch::Matchers::Equals(""));
  }
}

TEST_CASE("the checker finds what is wrong") {
  const Plan plan = plan_for(preset_with("dgx-a100", 1, {{"/job/devices", "[0, 1, 2]"}}));
  const auto flaw_of = [&](Sabotaged::Flaw flaw) {
    return find_flaw(Sabotaged(plan, {}, flaw), Bytes(12), Bytes(2)).value_or("");
  };
  CHECK_THAT(flaw_of(Sabotaged::Flaw::DropsWait), ContainsSubstring("wrong value"));
  CHECK_THAT(flaw_of(Sabotaged::Flaw::AddsInputTwice), ContainsSubstring("wrong value"));
  CHECK_THAT(flaw_of(Sabotaged::Flaw::WaitsInCircle), ContainsSubstring("deadlocks"));
}

TEST_CASE("a ring's last loop shrinks its chunks evenly") {
  const Chunking chunking{
      .span = Bytes(200), .channels = 2, .chunk = Bytes(16), .parts = 4, .hops = 6, .slices = 2};
  CHECK(chunking.full_loops() == 1);
  CHECK(chunking.last_chunk() == Bytes(9));
  CHECK(chunking.steps() == 24);
  CHECK(chunking.range(1, 13, 3).begin == 100 + 64 + 27 + 5);
  CHECK(chunking.range(1, 13, 3).end == 200);
}
