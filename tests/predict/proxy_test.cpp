// A slow wire shows the proxies' protocol: each test counts the one-way trips of a call.
#include "predict/simulator.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/systems.hpp"

using namespace collsim;
using namespace collsim::detail::testing;

namespace {

constexpr double kTripUs = 10'000;

double trips(int nodes, Changes changes, Operation operation, Engine engine = Engine::Auto) {
  changes.insert(changes.end(), {{"/job/devices", "[0]"}, {"/job/env/NCCL_PROTO", "Simple"}});
  Parameters parameters;
  parameters.set("infiniband.switch_latency", kTripUs);
  const Simulator simulator(preset_with("dgx-h100", nodes, changes),
                            {.engine = engine, .parameters = parameters});
  return simulator.run(operation).time.us() / kTripUs;
}

Changes::value_type algorithm(const std::string& name) { return {"/job/env/NCCL_ALGO", name}; }

}  // namespace

TEST_CASE("rings and sends wait for the receiver's offer, and a tree hides it") {
  for (const Engine engine : {Engine::Fast, Engine::Replay}) {
    CHECK(trips(2, {algorithm("Ring")}, {Collective::AllGather, kKiB}, engine) == Approx(2).margin(0.02));
    CHECK(trips(2, {algorithm("Ring")}, {Collective::AllReduce, kKiB}, engine) == Approx(3).margin(0.02));
    CHECK(trips(4, {}, {Collective::SendRecv, kKiB}, engine) == Approx(2).margin(0.02));
    CHECK(trips(2, {algorithm("Tree")}, {Collective::AllReduce, kKiB}, engine) == Approx(2).margin(0.02));
  }
}

TEST_CASE("Slingshot needs no offer, but fetches what exceeds a packet") {
  const auto sendrecv = [](Bytes size, const std::string& slow) {
    Parameters parameters;
    parameters.set(slow, kTripUs);
    const Simulator simulator(preset_with("gh200-quad", 2, {{"/job/devices", "[0]"}}),
                              {.parameters = parameters});
    return simulator.run({Collective::SendRecv, size}).time.us() / kTripUs;
  };
  CHECK(sendrecv(kKiB, "slingshot.credit_latency") < 0.02);
  CHECK(sendrecv(kKiB, "slingshot.rendezvous_latency") < 0.02);
  CHECK(sendrecv(kKiB * 4, "slingshot.rendezvous_latency") == Approx(1).margin(0.02));
}

TEST_CASE("a slow GPU does not lower the mean time of a reduce over sockets") {
  const auto time = [](const std::string& faults) {
    const Scenario scenario = preset_with("dgx-1v", 2,
                                          {{"/fabric/kind", "tcp"},
                                           {"/job/devices", "[3, 7]"},
                                           {"/job/env/NCCL_PROTO", "LL"},
                                           {"/faults", faults}});
    return Simulator(scenario).run({Collective::Reduce, kKiB * 4}).time;
  };
  CHECK(time(R"([{"node": 0, "device": "gpu3", "slowdown": 1.5}])") > time("[]") * 0.99);
}

TEST_CASE("a broadcast takes a round trip per call, less what its root gets ahead") {
  // The root ends eight of 20 calls early, and the time is the mean of both ranks.
  for (const Engine engine : {Engine::Fast, Engine::Replay})
    CHECK(trips(2, {}, {Collective::Broadcast, kKiB}, engine) == Approx(1.6).margin(0.1));
}

TEST_CASE("from NCCL 2.28 a batch of sends holds only turns of the same eight") {
  const auto alltoall = [](int nodes, const std::string& release) {
    const Changes changes{
        {"/job/nccl", release}, {"/job/env/NCCL_MIN_NCHANNELS", "4"}, {"/job/env/NCCL_MAX_NCHANNELS", "4"}};
    return trips(nodes, changes, {Collective::AllToAll, kKiB * nodes});
  };
  CHECK(alltoall(8, "2.30") == Approx(2).margin(0.02));
  CHECK(alltoall(12, "2.30") == Approx(4).margin(0.04));
  CHECK(alltoall(12, "2.27") == Approx(2).margin(0.02));
}

TEST_CASE("PAT takes each chunk through all its levels before the next") {
  const Changes one_channel{algorithm("PAT"), {"/job/env/NCCL_MAX_NCHANNELS", "1"}};
  // Each rank's part is four chunks of 64 KiB, and four ranks make two levels.
  for (const Engine engine : {Engine::Auto, Engine::Fast, Engine::Replay})
    CHECK(trips(4, one_channel, {Collective::AllGather, kMiB}, engine) == Approx(8).margin(0.1));
}

TEST_CASE("a block that receives through host memory is slower than its port") {
  const auto gather = [](const std::string& gdr) {
    const Changes changes{{"/job/devices", "[0]"}, {"/node/gdr", gdr}, {"/job/env/NCCL_MAX_NCHANNELS", "1"}};
    return Simulator(preset_with("dgx-h100", 2, changes)).run({Collective::Gather, kMiB * 256}).time;
  };
  // One H200 as both nodes took 1.5 times as long.
  CHECK(gather("false") / gather("true") == Approx(1.5).margin(0.2));
}
