#include "analysis/simulate/user_schedule.hpp"

#include <fmt/format.h>

#include "input/msccl/reader.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/systems.hpp"

namespace collsim::detail {
namespace {

/// NCCL's ring all_gather on one channel, step for step and with its threads.
std::string ring_gather_xml(int ranks, std::string_view protocol) {
  std::string xml = fmt::format(R"(<algo proto="{0}" nchannels="1" nchunksperloop="{1}" ngpus="{1}" )"
                                R"(coll="allgather" inplace="1" outofplace="0" maxBytes="0" nthreads="{2}">)",
                                protocol, ranks, protocol == "LL128" ? 640 : 512);
  for (int rank = 0; rank < ranks; ++rank) {
    xml += fmt::format(R"(<gpu id="{}" s_chunks="0"><tb id="0" send="{}" recv="{}" chan="0">)", rank,
                       (rank + 1) % ranks, (rank + ranks - 1) % ranks);
    for (int hop = 0; hop < ranks; ++hop) {
      xml +=
          fmt::format(R"(<step s="{0}" type="{1}" srcbuf="o" srcoff="{2}" dstbuf="o" dstoff="{2}" cnt="1" )"
                      R"(depid="-1" hasdep="0"/>)",
                      hop, hop == 0 ? "s" : (hop + 1 < ranks ? "rcs" : "r"), (rank + ranks - hop) % ranks);
    }
    xml += "</tb></gpu>";
  }
  return xml + "</algo>";
}

/// Of bytes, which is how NCCL gathers any type.
Scenario ring_gather_job(int nodes, const std::string& protocol, const std::string& sizes) {
  return testing::preset_with("dgx-h100", nodes,
                              {{"/job/collective", "all_gather"},
                               {"/job/devices", nodes == 1 ? "[0,1,2,3,4,5,6,7]" : "[0]"},
                               {"/job/sizes", sizes},
                               {"/job/dtype", "int8"},
                               {"/job/env/NCCL_ALGO", "Ring"},
                               {"/job/env/NCCL_NVLS_ENABLE", "0"},
                               {"/job/env/NCCL_PROTO", protocol},
                               {"/job/env/NCCL_MAX_NCHANNELS", "1"}});
}

TEST_CASE("NCCL's ring takes about as long when it is written as a schedule") {
  const int nodes = GENERATE(1, 8);
  const std::string protocol = GENERATE("Simple", "LL", "LL128");
  const UserSchedule schedule = read_msccl(ring_gather_xml(8, protocol), "ring");
  const SimulationResult result =
      ProvenSchedule(schedule, ring_gather_job(nodes, protocol, R"(["1M", "32M", "1G"])"), {}).simulate();
  for (std::size_t index = 0; index < result.rows.size(); ++index) {
    const double ratio = result.rows[index].time / result.schedule->sizes[index].nccl.time;
    CAPTURE(nodes, protocol, index, ratio);
    // The interpreter starts sooner, and NCCL's hops each get the mean cost of all.
    CHECK(std::abs(ratio - 1) < 0.15);
  }
}

TEST_CASE("a schedule's fast-forward gives the time of its replay") {
  const UserSchedule schedule = read_msccl(ring_gather_xml(4, "LL"), "ring");
  const Scenario scenario = ring_gather_job(4, "LL", R"(["19M"])");
  const Row forwarded = ProvenSchedule(schedule, scenario, {}).simulate().rows.front();
  const Row replayed = ProvenSchedule(schedule, scenario, {.engine = Engine::Replay}).simulate().rows.front();
  CHECK(forwarded.method == Method::FastForward);
  CHECK(replayed.method == Method::None);
  CHECK(std::abs(forwarded.time / replayed.time - 1) < 0.01);
}

}  // namespace
}  // namespace collsim::detail
