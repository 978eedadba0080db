#include <algorithm>

#include "predict/simulator.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/systems.hpp"

using namespace collsim;
using namespace collsim::detail::testing;

namespace {

Duration kernel_time(const Scenario& scenario, Collective collective, Bytes size,
                     const Parameters& parameters = {}) {
  return Simulator(scenario, {.parameters = parameters}).run({collective, size}).time;
}

bool feels(const Scenario& scenario, Bytes size, const std::string& name) {
  Parameters doubled;
  doubled.set(name, doubled.value(name) * 2);
  return kernel_time(scenario, Collective::AllReduce, size, doubled) >
         kernel_time(scenario, Collective::AllReduce, size);
}

}  // namespace

TEST_CASE("only Simple with GPUDirect RDMA flushes, and only before Hopper") {
  const auto flushes = [](const std::string& preset, const std::string& protocol,
                          const std::string& gdr_level) {
    const Changes changes{{"/job/env/NCCL_PROTO", protocol}, {"/job/env/NCCL_NET_GDR_LEVEL", gdr_level}};
    return feels(preset_with(preset, 2, changes), kKiB, "infiniband.flush_latency");
  };
  CHECK(flushes("dgx-a100", "Simple", "PXB"));
  CHECK_FALSE(flushes("dgx-a100", "Simple", "LOC"));
  CHECK_FALSE(flushes("dgx-a100", "LL", "PXB"));
  CHECK_FALSE(flushes("dgx-h100", "Simple", "PXB"));
}

TEST_CASE("blocks fetch their work from the host by release, and never in a graph") {
  const auto fetches = [](const std::string& nccl, const std::string& graph, const std::string& name) {
    return feels(preset_with("dgx-a100", 1, {{"/job/nccl", nccl}, {"/job/cuda_graph", graph}}), kMiB * 8,
                 name);
  };
  CHECK(fetches("2.12", "false", "host.work_fetch_per_block"));
  CHECK_FALSE(fetches("2.18", "false", "host.work_fetch_per_block"));
  CHECK(fetches("2.18", "false", "host.work_fetch"));
  CHECK_FALSE(fetches("2.18", "true", "host.work_fetch"));
  CHECK_FALSE(fetches("2.22", "false", "host.work_fetch"));
}

TEST_CASE("proxies that share a core slow an alltoall, and their absence is an assumption") {
  Scenario scenario = preset_with("dgx-h100", 2, {{"/job/gpus_per_thread", "8"}});
  const Duration unbound = kernel_time(scenario, Collective::AllToAll, kGiB);
  CHECK(Simulator(scenario).notes().has("proxy-cores"));
  const Scenario bound =
      preset_with("dgx-h100", 2, {{"/job/gpus_per_thread", "8"}, {"/job/cores_per_process", "1"}});
  CHECK(kernel_time(bound, Collective::AllToAll, kGiB) > unbound * 1.1);
  CHECK_FALSE(Simulator(bound).notes().has("proxy-cores"));
}

TEST_CASE("registered buffers spare a block that is the limit its copies") {
  const auto time = [](const std::string& registration) {
    const Changes changes{{"/job/register", registration},
                          {"/job/env/NCCL_ALGO", "Ring"},
                          {"/job/env/NCCL_NVLS_ENABLE", "0"},
                          {"/job/env/NCCL_MAX_NCHANNELS", "2"}};
    // Otherwise its stores to the peer are the limit, and registering spares none of those.
    Parameters parameters;
    parameters.set("gpu.hopper.peer_store_rate", 1000);
    return kernel_time(preset_with("dgx-h100", 1, changes), Collective::AllGather, kGiB, parameters);
  };
  CHECK(time("local") < time("none") * 0.75);
}

TEST_CASE("runs on registered buffers do not borrow the evidence of ordinary ones") {
  const auto errors = [](const std::string& registration) {
    // Of this GPU, only ordinary runs are measured.
    const Scenario scenario = preset_with("dgx-b200", 1, {{"/job/register", registration}});
    return Simulator(scenario).run({Collective::AllReduce, kKiB}).errors;
  };
  CHECK(std::ranges::any_of(errors("none"), &ErrorTerm::measured));
  CHECK(std::ranges::none_of(errors("symmetric"), &ErrorTerm::measured));
}

TEST_CASE("many blocks on one GPU are held to its memory's rate") {
  const Scenario scenario = preset_with("dgx-h100", 1,
                                        {{"/job/devices", "[0]"},
                                         {"/job/nccl", "2.30"},
                                         {"/job/ranks_per_gpu", "4"},
                                         {"/job/env/NCCL_ALGO", "Ring"},
                                         {"/job/env/NCCL_MIN_NCHANNELS", "30"},
                                         {"/job/env/NCCL_MAX_NCHANNELS", "30"}});
  // Each of the four ranks loads and stores a quarter of the buffer ten times.
  const Duration least =
      kGiB * 10 / Bandwidth::from_gbytes(Parameters().value("gpu.hopper.memory_copy_rate"));
  const auto [row, accounting] = Simulator(scenario).account({Collective::AllReduce, kGiB});
  CHECK(row.time / least == Approx(1.05).margin(0.05));
  CHECK(accounting.bottleneck.where == "memory of gpu0");
}

TEST_CASE("a short last channel leaves the links the same bytes to carry") {
  const Simulator simulator(
      preset_with("dgx-h100", 1, {{"/job/env/NCCL_ALGO", "Ring"}, {"/job/env/NCCL_PROTO", "Simple"}}));
  const Bytes size = kMiB * 2;
  const auto [row, accounting] = simulator.account({Collective::AllReduce, size});
  REQUIRE(row.choice.channel_share * row.choice.channels > size + kKiB * 16);
  CHECK(accounting.links.front().carried.as_double() == Approx(size.as_double() * 14 / 8).epsilon(1e-3));
}

TEST_CASE("blocks that a GPU cannot hold run when others have ended") {
  const auto time_with = [](const std::string& channels, Bytes size, Engine engine) {
    const Scenario scenario = preset_with("dgx-h100", 1,
                                          {{"/job/devices", "[0]"},
                                           {"/job/nccl", "2.30"},
                                           {"/job/ranks_per_gpu", "8"},
                                           {"/job/env/NCCL_ALGO", "Ring"},
                                           {"/job/env/NCCL_PROTO", "LL"},
                                           {"/job/env/NCCL_MIN_NCHANNELS", channels},
                                           {"/job/env/NCCL_MAX_NCHANNELS", channels}});
    return Simulator(scenario, {.engine = engine}).run({Collective::AllReduce, size}).time;
  };
  // An H200 took 1.4 times as long with 128 blocks as with 112.
  CHECK(time_with("16", kMiB, Engine::Auto) / time_with("14", kMiB, Engine::Auto) ==
        Approx(1.45).margin(0.25));
  CHECK(time_with("16", kMiB * 32, Engine::Auto) / time_with("16", kMiB * 32, Engine::Replay) ==
        Approx(1).margin(0.03));
}

TEST_CASE("8-bit sums cost more than others, and so does LL with another operator") {
  const auto time_with = [](const std::string& dtype, const std::string& reduction, Bytes size) {
    const Changes changes{
        {"/job/dtype", dtype}, {"/job/reduction", reduction}, {"/job/env/NCCL_PROTO", "LL"}};
    return kernel_time(preset_with("dgx-h100", 1, changes), Collective::AllReduce, size);
  };
  CHECK(time_with("int8", "sum", kMiB * 64) > time_with("bfloat16", "sum", kMiB * 64));
  CHECK(time_with("bfloat16", "sum", kMiB * 64) > time_with("float", "sum", kMiB * 64));
  CHECK(time_with("double", "sum", kMiB * 64) == time_with("float", "sum", kMiB * 64));
  CHECK(time_with("float", "avg", kKiB * 256) > time_with("float", "sum", kKiB * 256) + Duration::from_us(1));
}
