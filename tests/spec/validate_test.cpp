#include "spec/validate.hpp"

#include <functional>
#include <limits>

#include "input/scenario/load.hpp"
#include "spec/limits.hpp"
#include "tests/support/catch.hpp"

using namespace collsim;
using namespace collsim::detail;

namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfinity = std::numeric_limits<double>::infinity();

using Edit = std::function<void(Scenario&)>;

struct Refusal {
  std::string pointer;
  std::string cause;
  Edit edit;
};

Scenario edited(const Edit& edit) {
  static const Scenario healthy = parse_scenario(R"({"nodes": 2, "node": {
      "gpu": "h100-sxm5-80gb", "cpu": "amd-genoa", "nvlink": {"kind": "nvswitch"},
      "sockets": [["gpu0", "nic0", {"switch": ["gpu1", "nic1"], "name": "sw", "bus_id": "0000:3b:00.0"}]]}})");
  Scenario scenario = healthy;
  edit(scenario);
  return scenario;
}

std::vector<Item>& items(Scenario& s) { return s.node.sockets[0]; }
Item& first_gpu(Scenario& s) { return items(s)[0]; }
Item& first_nic(Scenario& s) { return items(s)[1]; }
Item& the_switch(Scenario& s) { return items(s)[2]; }
NetPort& first_port(Scenario& s) { return first_nic(s).ports[0]; }
Edit with_fault(const Fault& fault) {
  return [fault](Scenario& s) { s.faults = {fault}; };
}

/// `prefix` starts each pointer.
void check_refused(const std::string& prefix, const std::vector<Refusal>& refusals) {
  for (const Refusal& refusal : refusals) {
    const std::string pointer = prefix + refusal.pointer;
    INFO(pointer << ": " << refusal.cause);
    try {
      validate(edited(refusal.edit));
      FAIL_CHECK("accepted");
    } catch (const InvalidMember& error) {
      CHECK(error.pointer() == pointer);
      CHECK_THAT(error.cause(), ContainsSubstring(refusal.cause));
      CHECK(error.what() == pointer + ": " + error.cause());
    }
  }
}

}  // namespace

TEST_CASE("a part that makes no sense is refused") {
  check_refused(
      "/node",
      {
          {"/gpu/family", "did you mean \"hopper\"", [](Scenario& s) { s.node.gpu.family = "hoper"; }},
          {"/gpu/sm", "from 1 to 9999, found 0", [](Scenario& s) { s.node.gpu.sm = 0; }},
          {"/gpu/memory", "expected 1 MiB to", [](Scenario& s) { s.node.gpu.memory = Bytes(80); }},
          {"/gpu/nvlinks", "found -1", [](Scenario& s) { s.node.gpu.nvlinks = -1; }},
          {"/gpu/nvlink_generation", "found -1", [](Scenario& s) { s.node.gpu.nvlink_generation = -1; }},
          {"/gpu/nvlink_rate", "out of range", [](Scenario& s) { s.node.gpu.nvlink_rate = {}; }},
          {"/gpu/c2c_rate", "out of range",
           [](Scenario& s) { s.node.gpu.c2c_rate = Bandwidth::unlimited(); }},
          {"/gpu/c2c_rate", "out of range",
           [](Scenario& s) {
             first_gpu(s).link.c2c = true;
             s.node.gpu.c2c_rate = {};
           }},
          {"/cpu/family", "unknown value \"m1\"", [](Scenario& s) { s.node.cpu.family = "m1"; }},
          {"/cpu/family_id", "found -1", [](Scenario& s) { s.node.cpu.family_id = -1; }},
          {"/cpu/model_id", "found 4096", [](Scenario& s) { s.node.cpu.model_id = 4096; }},
      });
}

TEST_CASE("an item that makes no sense is refused") {
  check_refused(
      "/node/sockets",
      {
          {"", "no GPU", [](Scenario& s) { s.node.sockets.clear(); }},
          {"", "above the limit of 64", [](Scenario& s) { s.node.sockets.resize(65); }},
          {"", "above the limit of 1024", [](Scenario& s) { items(s).resize(1025); }},
          {"/0/0/kind", "found 5", [](Scenario& s) { first_gpu(s).kind = Item::Kind{5}; }},
          {"/0/0/number", "found -1", [](Scenario& s) { first_gpu(s).number = -1; }},
          {"/0/2/children/0/number", "gpu1 appears twice", [](Scenario& s) { first_gpu(s).number = 1; }},
          {"/0/0/link", "PCIe link", [](Scenario& s) { first_gpu(s).link.lanes = 0; }},
          {"/0/0/link", "PCIe link", [](Scenario& s) { first_gpu(s).link.generation = 0; }},
          {"/0/1/link", "PCIe link", [](Scenario& s) { first_nic(s).link.c2c = true; }},
          {"/0/0/children", "only a switch", [](Scenario& s) { first_gpu(s).children.resize(1); }},
          {"/0/0/ports", "no other item", [](Scenario& s) { first_gpu(s).ports.resize(1); }},
          {"/0/1/ports", "at least one port", [](Scenario& s) { first_nic(s).ports.clear(); }},
          {"/0/0/bus_id", "not a bus id", [](Scenario& s) { first_gpu(s).bus_id = "left"; }},
          {"/0/2/name", "something else", [](Scenario& s) { the_switch(s).name = "gpu0"; }},
          {"/0/4/number", "NUMA id 0 appears twice",
           [](Scenario& s) { items(s).resize(5, {Item::Kind::Numa}); }},
          {"/0/2/children/0", "directly in a socket",
           [](Scenario& s) { the_switch(s).children[0].kind = Item::Kind::Numa; }},
      });
  const auto nest = [](Scenario& s) {
    for (int i = 0; i <= kMaxSwitchDepth; ++i)
      first_gpu(s) = {.kind = Item::Kind::Switch, .children = {first_gpu(s)}};
  };
  CHECK_THROWS_WITH(validate(edited(nest)), ContainsSubstring("nested deeper than the limit of 16"));
}

TEST_CASE("a port that makes no sense is refused") {
  check_refused(
      "/node/sockets",
      {
          {"/0/1/ports/0/number", "found 1024", [](Scenario& s) { first_port(s).number = 1024; }},
          {"/0/2/children/1/ports/0/number", "nic1 appears twice",
           [](Scenario& s) { first_port(s).number = 1; }},
          {"/0/1/ports/0/speed", "out of range", [](Scenario& s) { first_port(s).speed = {}; }},
          {"/0/1/ports/0/speed", "nan",
           [](Scenario& s) { first_port(s).speed = Bandwidth::from_gbits(kNan); }},
          {"/0/1/ports/0/port", "found -1", [](Scenario& s) { first_port(s).port = -1; }},
          {"/0/1/ports/0/latency", "found -1",
           [](Scenario& s) { first_port(s).latency = Duration::from_us(-1); }},
          {"/0/1/ports/0/max_connections", "found 0", [](Scenario& s) { first_port(s).max_connections = 0; }},
      });
}

TEST_CASE("NVLinks that make no sense are refused") {
  check_refused("/node",
                {
                    {"/nvlinks/0/gpu", "found -1", [](Scenario& s) { s.node.nvlinks[0].gpu = -1; }},
                    {"/nvlinks/0/peer", "found -2", [](Scenario& s) { s.node.nvlinks[0].peer = -2; }},
                    {"/nvlinks/0/count", "found -1", [](Scenario& s) { s.node.nvlinks[0].count = -1; }},
                    {"/nvlinks/0", "two different GPUs", [](Scenario& s) { s.node.nvlinks[0].peer = 0; }},
                    {"/nvlinks", "leads to gpu7", [](Scenario& s) { s.node.nvlinks[0].peer = 7; }},
                    {"/nvlinks", "listed twice",
                     [](Scenario& s) {
                       s.node.nvlinks = {{0, 1, 4}, {1, 0, 4}};
                     }},
                    {"/nvlinks", "limit of 144",
                     [](Scenario& s) {
                       s.node.nvlinks.push_back({0, 1, 144});
                     }},
                    {"/nvlinks", "limit of 1152", [](Scenario& s) { s.node.domain_nodes = 1000; }},
                    {"/domain_nodes", "found 0", [](Scenario& s) { s.node.domain_nodes = 0; }},
                });
}

TEST_CASE("a cluster that makes no sense is refused") {
  check_refused(
      "",
      {
          {"/nodes", "found 0", [](Scenario& s) { s.nodes = 0; }},
          {"/nodes", "1 to 1048576 GPUs", [](Scenario& s) { s.nodes = kMaxGpus; }},
          {"/nodes", "needs a NIC",
           [](Scenario& s) {
             items(s) = {first_gpu(s), the_switch(s).children[0]};
           }},
          {"/fabric/kind", "found 5", [](Scenario& s) { s.fabric.kind = FabricSpec::Kind{5}; }},
          {"/fabric/layout", "found -1", [](Scenario& s) { s.fabric.layout = FabricSpec::Layout{-1}; }},
          {"/fabric/routing", "found 99", [](Scenario& s) { s.fabric.routing = FabricSpec::Routing{99}; }},
          {"/fabric/nodes_per_leaf", "found 0", [](Scenario& s) { s.fabric.nodes_per_leaf = 0; }},
          {"/fabric/radix", "found 1", [](Scenario& s) { s.fabric.radix = 1; }},
          {"/fabric/oversubscription", "found 0", [](Scenario& s) { s.fabric.oversubscription = 0; }},
          {"/fabric/oversubscription", "found nan", [](Scenario& s) { s.fabric.oversubscription = kNan; }},
          {"/advertised/sockets", "no GPU", [](Scenario& s) { s.advertised.emplace(); }},
          {"/advertised/gpu/sm", "found 0", [](Scenario& s) { s.advertised.emplace(s.node).gpu.sm = 0; }},
          {"/advertised", "NVLink from gpu0 to gpu1",
           [](Scenario& s) {
             s.advertised.emplace(s.node).nvlinks = {{0, 1, 4}};
           }},
          {"/advertised", "nic9 is advertised",
           [](Scenario& s) { s.advertised.emplace(s.node).sockets[0][1].ports[0].number = 9; }},
      });
}

TEST_CASE("a fault that makes no sense is refused") {
  check_refused(
      "/faults",
      {
          {"/0/device", "2 switches are named \"sw\"",
           [](Scenario& s) {
             items(s).push_back({Item::Kind::Switch, 0, "sw"});
             s.faults = {{.device = "sw", .slowdown = 2}};
           }},
          {"", "the job uses gpu1", with_fault({.node = 1, .device = "sw", .down = true})},
          {"/0/node", "node 2 does not exist", with_fault({.node = 2, .acs = true})},
          {"/0/node", "node -1 does not exist", with_fault({.node = -1, .acs = true})},
          {"/0/device", "unknown device \"nic2\"", with_fault({.device = "nic2", .down = true})},
          {"/0", "only gdr and acs apply to a whole node", with_fault({.slowdown = 2})},
          {"/0/speed", "out of range", with_fault({.device = "nic0", .speed = Bandwidth()})},
          {"/0/speed", "only a NIC", with_fault({.device = "gpu0", .speed = Bandwidth::from_gbits(100)})},
          {"/0/link", "PCIe link", with_fault({.device = "gpu0", .link = Uplink{4, 0}})},
          {"/0/link", "PCIe link", with_fault({.device = "gpu0", .link = Uplink{.c2c = true}})},
          {"/0/nvlinks", "found -1", with_fault({.device = "gpu0", .nvlinks = -1})},
          {"/0/nvlinks", "from 0 to 18", with_fault({.device = "gpu0", .nvlinks = 19})},
          {"/0/nvlinks", "only a GPU", with_fault({.device = "nic0", .nvlinks = 1})},
          {"/0/gdr", "a GPU, a NIC or a whole node", with_fault({.device = "sw", .gdr = false})},
          {"/0/slowdown", "found 0", with_fault({.device = "nic0", .slowdown = 0})},
          {"/0/slowdown", "found inf", with_fault({.device = "nic0", .slowdown = kInfinity})},
      });
}

TEST_CASE("a job that makes no sense is refused") {
  check_refused(
      "/job",
      {
          {"/collective", "found 99", [](Scenario& s) { s.job.collective = Collective{99}; }},
          {"/devices", "at least one GPU", [](Scenario& s) { s.job.devices.clear(); }},
          {"/devices", "the job uses gpu2",
           [](Scenario& s) {
             s.job.devices = {0, 2};
           }},
          {"/devices/0", "found -1", [](Scenario& s) { s.job.devices = {-1}; }},
          {"/devices/1", "listed twice",
           [](Scenario& s) {
             s.job.devices = {1, 1};
           }},
          {"/gpus_per_thread", "found 0", [](Scenario& s) { s.job.gpus_per_thread = 0; }},
          {"/threads_per_process", "found 129", [](Scenario& s) { s.job.threads_per_process = 129; }},
          {"/sizes", "at least one size", [](Scenario& s) { s.job.sizes = std::vector<Bytes>(); }},
          {"/sizes/1", "found -8 bytes",
           [](Scenario& s) {
             s.job.sizes = std::vector{kKiB, Bytes(-8)};
           }},
          {"/sizes/min", "found -8 bytes", [](Scenario& s) { s.job.sizes = SizeRange{Bytes(-8)}; }},
          {"/sizes/max", "1024 TiB", [](Scenario& s) { s.job.sizes = SizeRange{.max = kGiB * (1 << 21)}; }},
          {"/sizes/step", "found -1 bytes", [](Scenario& s) { s.job.sizes = SizeRange{.step = Bytes(-1)}; }},
          {"/dtype/size", "not 0", [](Scenario& s) { s.job.dtype.size = {}; }},
          {"/dtype/size", "not 3", [](Scenario& s) { s.job.dtype.size = Bytes(3); }},
          {"/reduction", "unknown value \"xor\"", [](Scenario& s) { s.job.reduction = "xor"; }},
          {"/root", "found -1", [](Scenario& s) { s.job.root = -1; }},
          {"/root", "ranks 0 to 3", [](Scenario& s) { s.job.root = 4; }},
          {"/iterations", "found 0", [](Scenario& s) { s.job.iterations = 0; }},
          {"/nccl", "0.27 is not", [](Scenario& s) { s.job.nccl.major = 0; }},
          {"/nccl", "2.-1 is not", [](Scenario& s) { s.job.nccl.minor = -1; }},
      });
}

TEST_CASE("a caller's sensible edits are accepted") {
  const std::vector<Edit> edits = {
      [](Scenario& s) { s.nodes = 1; },
      [](Scenario& s) { s.nodes = 4096; },
      [](Scenario& s) { s.fabric.nodes_per_leaf = 64; },
      [](Scenario& s) { s.fabric.seed = ~std::uint64_t{0}; },
      [](Scenario& s) { s.job.gpus_per_thread = 8; },
      [](Scenario& s) {
        s.job.devices = {1, 0};
      },
      [](Scenario& s) {
        s.job.dtype = {"fp4", Bytes(1)};
      },
      [](Scenario& s) { s.job.sizes = std::vector{Bytes(0)}; },
      [](Scenario& s) {
        s.job.sizes = SizeRange{Bytes(0), kMiB, 0, kKiB};
      },
      [](Scenario& s) {
        s.node.nvlinks = {{1, 0, 4}};
      },
      [](Scenario& s) { s.node.nvlinks[0].count = 0; },
      [](Scenario& s) { s.node.nvlinks.clear(); },
      [](Scenario& s) { s.node.sockets.emplace_back(); },
      [](Scenario& s) { s.advertised = s.node; },
      [](Scenario& s) { first_port(s).name = the_switch(s).children[1].ports[0].name = ""; },
      with_fault({.node = 1, .device = "nic0", .down = true}),
      with_fault({}),
      [](Scenario& s) { s.faults.resize(kMaxFaults + 1); },
      [](Scenario& s) { s.job.sizes = std::vector(kMaxSweepSizes + 1, kKiB); },
  };
  for (std::size_t i = 0; i < edits.size(); ++i) {
    INFO("edit " << i);
    CHECK_NOTHROW(validate(edited(edits[i])));
  }
}

TEST_CASE("a caller who places the ranks may leave a GPU out, but not name a missing node") {
  CHECK_NOTHROW(validate(edited(with_fault({.device = "gpu1", .down = true})), RankLayout::ByCaller));
  CHECK_THROWS_WITH(validate(edited(with_fault({.node = 2, .acs = true})), RankLayout::ByCaller),
                    ContainsSubstring("node 2 does not exist"));
}

TEST_CASE("a scenario that makes no sense is not exported") {
  CHECK_THROWS_WITH(scenario_to_json(edited([](Scenario& s) { s.fabric.kind = FabricSpec::Kind{99}; })),
                    ContainsSubstring("/fabric/kind: "));
}
