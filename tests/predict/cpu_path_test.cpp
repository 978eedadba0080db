// The way through the CPU, against the orders and rates that users have reported.
#include "predict/simulator.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/systems.hpp"

using namespace collsim;
using namespace collsim::detail;

using testing::Changes;
using testing::preset_with;

namespace {

Changes operator+(Changes a, const Changes& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

double ring_rate(const std::string& preset, int nodes, const Changes& changes,
                 Collective collective = Collective::AllReduce) {
  const Scenario scenario = preset_with(preset, nodes, changes + Changes{{"/job/env/NCCL_ALGO", "Ring"}});
  return Simulator(scenario).run({collective, kGiB}).busbw.gbytes();
}

Changes geforce_on(const std::string& cpu) {
  return {{"/node/gpu", "rtx-4090"}, {"/node/pcie", "gen4x16"}, {"/node/cpu", cpu}};
}

std::string bios_warning(const std::string& preset, int nodes, const Changes& changes = {}) {
  const Notes notes = Simulator(preset_with(preset, nodes, changes)).notes();
  for (const Note& note : notes.warnings) {
    if (note.code == "check-bios") return note.text;
  }
  return "";
}

}  // namespace

TEST_CASE("staging on Rome is severalfold slower with one NUMA domain per socket than with four") {
  const Changes rome = geforce_on("amd-rome");
  const double interleaved = ring_rate("workstation-x4", 1, rome);
  CHECK(ring_rate("workstation-x4", 1, rome + Changes{{"/node/bios/numa_per_socket", "4"}}) >
        2 * interleaved);
  const Changes six = {{"/node/sockets", R"([["gpu0", "gpu1", "gpu2", "gpu3", "gpu4", "gpu5"]])"}};
  CHECK(ring_rate("workstation-x4", 1, rome + six) == Approx(interleaved / 2).epsilon(0.1));
}

TEST_CASE("only an EPYC's NUMA domains share a narrow way between them") {
  const auto split_over_whole = [](const std::string& cpu) {
    return ring_rate("workstation-x4", 1, {{"/node/cpu", cpu}, {"/node/bios/numa_per_socket", "4"}}) /
           ring_rate("workstation-x4", 1, {{"/node/cpu", cpu}});
  };
  CHECK(split_over_whole("amd-turin") < 0.7);
  CHECK(split_over_whole("intel-emerald-rapids") > 0.85);
}

TEST_CASE("a root port carries less each way when data flows both ways") {
  const Changes pair = geforce_on("amd-genoa") + Changes{{"/job/devices", "[0, 1]"}};
  CHECK(ring_rate("workstation-x4", 1, pair) <
        0.8 * ring_rate("workstation-x4", 1, pair, Collective::Broadcast));
}

TEST_CASE("a NIC on the other socket is slower than one on the GPU's") {
  const auto rate = [](const std::string& sockets, const Parameters& parameters) {
    const Changes changes{{"/node/sockets", sockets}, {"/node/gdr", "false"}, {"/job/env/NCCL_ALGO", "Ring"}};
    return Simulator(preset_with("l40s-x8", 2, changes), {.parameters = parameters})
        .run({Collective::AllReduce, kGiB})
        .busbw.gbytes();
  };
  const std::string far = R"([["gpu0"], ["nic0"]])";
  const std::string near = R"([["gpu0", "nic0"], []])";
  CHECK(rate(far, {}) < 0.95 * rate(near, {}));

  Parameters slow_link;
  slow_link.set("cpu.intel-sapphire-rapids.socket_rate", 8);
  CHECK(rate(far, slow_link) <= 8);
  CHECK(rate(near, slow_link) == rate(near, {}));
}

TEST_CASE("a staged 200 Gb/s NIC on a Xeon reaches about two thirds of its rate") {
  // https://github.com/NVIDIA/nccl/issues/412
  const Changes on_cpu = {{"/node/sockets", R"([["gpu0", "nic0"]])"}, {"/node/gdr", "false"}};
  CHECK(ring_rate("l40s-x8", 2, on_cpu) == Approx(16).epsilon(0.15));
}

TEST_CASE("ACS with a translating IOMMU leaves a NIC about 13 GB/s, on gen4 as on gen5") {
  const Changes one_gpu = {{"/job/devices", "[0]"}, {"/node/acs", "true"}};
  // https://github.com/NVIDIA/nccl/issues/949 and https://github.com/NVIDIA/nccl/issues/2409
  CHECK(ring_rate("dgx-a100", 2, one_gpu) == Approx(13.5).epsilon(0.15));
  CHECK(ring_rate("dgx-h100", 2, one_gpu) == Approx(13.1).epsilon(0.15));

  const Changes passthrough = one_gpu + Changes{{"/node/bios/iommu", "passthrough"}};
  const double untranslated = ring_rate("dgx-h100", 2, passthrough);
  CHECK(untranslated > 20);
  CHECK(ring_rate("dgx-h100", 2, passthrough + Changes{{"/node/bios/relaxed_ordering", "false"}}) <
        0.7 * untranslated);
}

TEST_CASE("relaxed ordering matters to NICs alone") {
  const Changes strict = {{"/node/bios/relaxed_ordering", "false"}};
  CHECK(ring_rate("rtx-pro-6000-x8", 1, strict) == ring_rate("rtx-pro-6000-x8", 1, {}));
  CHECK_THAT(bios_warning("rtx-pro-6000-x8", 1), ContainsSubstring("IOMMU") && !ContainsSubstring("relaxed"));
  CHECK_THAT(bios_warning("rtx-pro-6000-x8", 2), ContainsSubstring("relaxed"));
}

TEST_CASE("a warning names the BIOS settings that decide and are not stated") {
  CHECK(bios_warning("dgx-a100", 2).empty());
  CHECK(bios_warning("gh200-quad", 2).empty());
  CHECK_THAT(bios_warning("workstation-x4", 1), ContainsSubstring("NPS") && ContainsSubstring("IOMMU"));
  CHECK_THAT(bios_warning("dgx-a100", 2, {{"/node/gdr", "false"}}),
             ContainsSubstring("host memory") && !ContainsSubstring("NPS"));
  CHECK_THAT(bios_warning("dgx-a100", 2, {{"/faults", R"([{"node": 1, "acs": true}])"}}),
             ContainsSubstring("relaxed ordering") && !ContainsSubstring("IOMMU"));
  CHECK(bios_warning("workstation-x4", 1, {{"/node/bios", R"({"numa_per_socket": 1, "iommu": "off"})"}})
            .empty());
}
