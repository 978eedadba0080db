#include "planner/registration.hpp"

#include "tests/planner/fixtures.hpp"

using namespace collsim;
using namespace collsim::detail;
using namespace collsim::detail::fixtures;

namespace {

Plan registered_plan(const System& system, const std::string& job = R"("register": "local")") {
  System with_job = system;
  with_job.keys += (system.keys.empty() ? "" : ", ") + (R"("job": {)" + job + "}");
  return plan_of(with_job);
}

DirectBuffers direct_in(const Plan& plan, Algorithm algorithm,
                        Collective collective = Collective::AllReduce) {
  return direct_buffers(plan, collective, algorithm, Protocol::Simple);
}

}  // namespace

TEST_CASE("registered rings store final values directly, with Simple alone") {
  const Plan plan = registered_plan({kA100, 2});
  CHECK(direct_in(plan, Algorithm::Ring, Collective::AllGather).peers);
  CHECK(direct_in(plan, Algorithm::Tree) == DirectBuffers{.peers = true});
  CHECK(direct_in(plan, Algorithm::Ring, Collective::ReduceScatter) == DirectBuffers{});
  CHECK(direct_buffers(plan, Collective::AllGather, Algorithm::Ring, Protocol::LL128) == DirectBuffers{});
  CHECK(direct_in(plan_of({kA100, 2}), Algorithm::Ring) == DirectBuffers{});
  CHECK_FALSE(
      direct_in(registered_plan({kPcie, 1, {{"NCCL_NET_DISABLE_INTRA", "1"}}}), Algorithm::Ring).peers);
}

TEST_CASE("each way of registering begins with its release") {
  const auto on = [](int minor) {
    return registered_plan({kH100, 2, {{"NCCL_PXN_DISABLE", "1"}}, "", minor});
  };
  CHECK(on(18).notes.has("registration-unused"));
  CHECK_FALSE(direct_in(on(18), Algorithm::NVLSTree).nvls);
  CHECK(direct_in(on(19), Algorithm::NVLSTree).nvls);
  CHECK(direct_in(on(22), Algorithm::Ring) == DirectBuffers{});
  CHECK(direct_in(on(23), Algorithm::Ring) == DirectBuffers{.peers = true});
  CHECK(direct_in(on(24), Algorithm::Ring) == DirectBuffers{.peers = true, .network = true});
  CHECK(direct_in(on(24), Algorithm::P2P, Collective::AllToAll).network);
  CHECK_FALSE(direct_in(registered_plan({kH100, 2}), Algorithm::P2P, Collective::AllToAll).network);
}

TEST_CASE("registered NVLS takes fewer blocks, but not within one process or across hosts") {
  const auto blocks = [](const Plan& plan) { return choose(plan, Collective::AllReduce, kGiB).channels; };
  CHECK(blocks(registered_plan({kH100})) == 4);
  CHECK(blocks(registered_plan({kH100, 1, {{"NCCL_MIN_CTAS", "8"}}})) == 8);
  CHECK(blocks(registered_plan({kH100}, R"("register": "local", "gpus_per_thread": 8)")) == 16);
  CHECK_FALSE(direct_in(registered_plan({kTray, 2}), Algorithm::NVLS).nvls);
}

TEST_CASE("a CUDA graph registers only where its memory is known to allow it") {
  const std::string graph = R"("cuda_graph": true)";
  const Plan plain = registered_plan({kH100}, graph);
  CHECK_FALSE(direct_in(plain, Algorithm::Ring).peers);
  CHECK(plain.notes.has("graph-unregistered"));
  CHECK(direct_in(registered_plan({kH100, 1, {{"NCCL_GRAPH_REGISTER", "1"}}}, graph), Algorithm::Ring).peers);
  CHECK_FALSE(direct_in(plan_of({kH100, 1, {{"NCCL_GRAPH_REGISTER", "1"}}}), Algorithm::Ring).peers);
  CHECK(registered_plan({kH100, 1, {{"NCCL_LOCAL_REGISTER", "0"}}}).notes.has("registration-unused"));
}

TEST_CASE("symmetric windows get one shot while small, then two through the NVSwitch") {
  const std::string windows = R"("register": "symmetric")";
  const auto kernel = [](const Plan& plan, Collective collective, Bytes size, const DataType& dtype = {}) {
    const Choice choice = choose(plan, collective, size, dtype);
    return std::tuple(choice.algorithm, choice.protocol, choice.channels);
  };
  using enum Algorithm;
  const Plan hopper = registered_plan({kH100, 1, {{"NCCL_ALGO", "Ring"}}}, windows);
  CHECK(kernel(hopper, Collective::AllReduce, Bytes(64)) == std::tuple(SymmetricNVLS, Protocol::LL, 1));
  CHECK(kernel(hopper, Collective::ReduceScatter, Bytes(128)) == std::tuple(Symmetric, Protocol::LL, 1));
  CHECK(kernel(hopper, Collective::AllReduce, kGiB) == std::tuple(SymmetricNVLS, Protocol::Simple, 2));
  // Hopper's NVSwitch cannot sum 8-bit floats, and A100's nothing at all.
  CHECK(choose(hopper, Collective::AllReduce, kGiB, {"f8e4m3", Bytes(1)}).algorithm == Symmetric);
  CHECK(kernel(registered_plan({kA100}, windows), Collective::AllReduce, kGiB) ==
        std::tuple(Symmetric, Protocol::Simple, 7));
  CHECK(choose(registered_plan({kH100, 1, {{"NCCL_SYM_CTAS", "9"}}}, windows), Collective::AllGather, kGiB)
            .channels == 9);
  CHECK(choose(registered_plan({kTray, 4}, windows), Collective::AllGather, kGiB).algorithm == SymmetricNVLS);
  CHECK(hopper.notes.warnings.empty());
  CHECK_THROWS_WITH(plan_of({kH100, 1, {{"NCCL_ALGO", "Symmetric"}}}), ContainsSubstring("NCCL_ALGO"));
}

TEST_CASE("without a symmetric kernel NCCL falls back, and a warning says why") {
  const auto falls_back = [](const System& system, const std::string& keys, const std::string& why) {
    const Plan plan = registered_plan(system, R"("register": "symmetric")" + keys);
    return mentions(plan.notes.warnings, why) &&
           traits_of(choose(plan, Collective::AllReduce, kGiB).algorithm).serves != Serves::Windows;
  };
  CHECK(falls_back({kH100, 2}, "", "one NVLink domain"));
  CHECK(falls_back({kH100, 1, {}, "", 26}, "", "2.27 or later"));
  CHECK(falls_back({kPcie, 1, {{"NCCL_NET_DISABLE_INTRA", "1"}}}, "", "direct P2P"));
  CHECK(falls_back({kH100}, R"(, "reduction": "avg")", "float with avg"));
  const Plan averaging =
      registered_plan({kH100, 1, {}, "", 30}, R"("register": "symmetric", "reduction": "avg")");
  CHECK(choose(averaging, Collective::AllReduce, kGiB).algorithm == Algorithm::SymmetricNVLS);
  CHECK(falls_back({kH100, 1, {{"NCCL_WIN_ENABLE", "0"}}}, "", "NCCL_WIN_ENABLE"));
}
