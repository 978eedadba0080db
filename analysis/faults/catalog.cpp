#include "analysis/faults/catalog.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "models/pcie/cpu.hpp"
#include "planner/releases/defects.hpp"
#include "planner/releases/release.hpp"
#include "spec/hosts.hpp"
#include "spec/numa.hpp"
#include "topology/fabric/cabling.hpp"

namespace collsim::detail {
namespace {

constexpr double kUnusual = 0.3;
/// For a fault whose conditions the job is known to meet.
constexpr double kExpected = 10;
/// A defect's report comes from one cluster, whose NICs and size may differ.
constexpr double kReportLooseness = 0.3;
/// What a BIOS setting costs differs severalfold between servers.
constexpr double kBiosLooseness = 1;

constexpr const char* kConfirmLinkWidth =
    "run `sudo lspci -vv | grep -E '^[0-9a-f]|LnkCap:|LnkSta:'` under load: LnkSta shows less width or speed "
    "than LnkCap, or says (downgraded)";
constexpr const char* kConfirmPortRate =
    "run `ibstat | grep -E \"^CA|Rate\"`: a port's Rate is below its nominal one";
constexpr const char* kConfirmNuma =
    "run `lscpu | grep -E 'Socket|NUMA node'`: there is one domain per socket; set NPS4 in the BIOS and run "
    "again";

FaultEdit with_variable(const std::string& name, const std::string& value) {
  return [=](Scenario& scenario, const FaultPlace&) { scenario.job.env[name] = value; };
}

/// A scenario has these for all its nodes. That times one such host too, since the slowest sets the pace.
FaultEdit with_node_edit(const std::function<void(NodeSpec&)>& edit) {
  return [=](Scenario& scenario, const FaultPlace&) {
    edit(scenario.node);
    if (scenario.advertised) edit(*scenario.advertised);
  };
}

FaultEdit on_host(const Fault& fault) {
  return [=](Scenario& scenario, const FaultPlace& place) {
    scenario.faults.emplace_back(fault).node = place.node;
  };
}

/// `fault` on `count` of `devices`.
FaultEdit on_devices(const std::vector<std::string>& devices, std::size_t count, const Fault& fault) {
  return [=](Scenario& scenario, const FaultPlace& place) {
    for (std::size_t at = 0; at < count; ++at) {
      on_host(fault)(scenario, place);
      scenario.faults.back().device = devices[devices.size() - 1 - (place.device + at) % devices.size()];
    }
  };
}

/// On the switch of a host's first cable.
FaultEdit with_thin_leaf(double factor) {
  return [=](Scenario& scenario, const FaultPlace& place) {
    if (scenario.nodes == 1) return;
    const Cabling cabling = cabling_of(scenario);
    const SwitchGraph& graph = *cabling.graph;
    const int host = HostIndex(graph).find(cabling.hosts.at(place.node.value_or(0))).value();
    if (graph.hosts[host].cables.empty()) return;
    const int leaf = graph.hosts[host].cables.front().to.index;
    for (const SwitchGraph::Trunk& trunk : graph.trunks) {
      for (const auto& [index, port] : {trunk.a, trunk.b}) {
        if (index == leaf)
          scenario.faults.push_back(
              {.slowdown = factor, .fabric_switch = graph.switches[leaf], .port = port});
      }
    }
  };
}

FaultEdit with_thin_spine(double factor) {
  return [=](Scenario& scenario, const FaultPlace&) {
    FabricSpec& fabric = scenario.fabric;
    if (!has_switches(fabric) || fabric.graph->placement_only) {
      fabric.oversubscription *= factor;
      return;
    }
    auto graph = std::make_shared<SwitchGraph>(*fabric.graph);
    for (SwitchGraph::Trunk& trunk : graph->trunks) trunk.rate = trunk.rate / factor;
    fabric.graph = graph;
  };
}

std::vector<Uplink> narrower_links(Uplink link) {
  std::vector<Uplink> links;
  for (int lanes = link.lanes / 2; lanes >= 2 && !link.c2c; lanes /= 2)
    links.push_back({link.generation, lanes});
  return links;
}

/// Takes the NICs out of the PCIe switches among `items`, and hangs them beside those.
void hang_nics_on_cpu(std::vector<Item>& items) {
  std::vector<Item> nics;
  for (Item& top : items) {
    if (top.kind == Item::Kind::Numa) hang_nics_on_cpu(top.children);
    if (top.kind != Item::Kind::Switch) continue;
    const auto take_nics = [&](Item& item) {
      std::erase_if(item.children, [&](const Item& child) {
        if (child.kind == Item::Kind::Nic) nics.push_back(child);
        return child.kind == Item::Kind::Nic;
      });
    };
    take_nics(top);
    for_each_below(top.children, take_nics);
  }
  items.insert(items.end(), nics.begin(), nics.end());
}

class FaultCatalog {
 public:
  FaultCatalog(const Simulator& simulator, const NodeLoad& load)
      : simulator_(simulator), scenario_(simulator.scenario()), load_(load), ports_(load.used_ports()) {
    for (const NetPort& port : ports_) nics_.push_back(fmt::format("nic{}", port.number));
    for (const int gpu : scenario_.job.devices) gpus_.push_back(fmt::format("gpu{}", gpu));
  }

  std::vector<FaultFamily> list() && {
    if (!ports_.empty()) {
      add_nic_faults();
      add_nic_link_faults();
      add_network_settings();
      add_fabric_faults();
      add_uplink_faults();
      add_tcp_fallback();
    }
    add_gpu_faults();
    add_host_settings();
    add_numa_setting();
    add_release_defects();
    add_unknown_defect();
    std::erase_if(families_, [](const FaultFamily& family) { return family.degrees.empty(); });
    return std::move(families_);
  }

 private:
  FaultFamily& family(FaultFamily kind) { return families_.emplace_back(std::move(kind)); }
  void degree(const std::string& cause, FaultEdit edit, double prior = 1) {
    families_.back().degrees.push_back({cause, std::move(edit), prior});
  }
  void name_last_degree(const std::string& name) {
    families_.back().name = name;
    families_.back().named_degree = families_.back().degrees.size() - 1;
  }
  [[nodiscard]] int nic_count() const { return static_cast<int>(nics_.size()); }

  void add_nic_faults() {
    const std::size_t all = nics_.size();
    family({.code = kNicDownCode,
            .confirm = "run `ibstat | grep -E \"^CA|State\"`: a port is not Active; with `NCCL_DEBUG=INFO`, "
                       "the line 'NET/IB : Using' lacks it",
            .name = "one NIC down",
            .devices = nic_count()});
    for (const std::size_t missing : std::set<std::size_t>{1, 2, 3, all / 2, all * 3 / 4, all - 1}) {
      if (missing == 0 || (missing >= all && missing > 1)) continue;
      degree(
          fmt::format("{} of a host's {} NICs {} missing or down", missing, all, missing == 1 ? "is" : "are"),
          on_devices(nics_, missing, {.down = true}), 1 / static_cast<double>(missing * missing));
    }
    family({.code = "nic-slow",
            .confirm = "run `ib_write_bw -d DEVICE --report_gbits` between two hosts for each NIC: one is "
                       "slow; `perfquery -x` shows its errors",
            .devices = nic_count(),
            .continuous = true});
    for (const double slowdown : {1.1, 1.25, 1.5, 2.0, 2.5, 3.0, 4.0, 6.0, 8.0, 12.0, 20.0}) {
      degree(fmt::format("one NIC or its cable is about {:g} times slower than it reports", slowdown),
             on_devices(nics_, 1, {.slowdown = slowdown}));
      if (slowdown == 2) name_last_degree("one NIC slow (half the rate that it reports)");
    }
  }

  void add_nic_link_faults() {
    const Uplink link = load_.graph.vertex(load_.graph.nic_with_port(ports_.back().number)).uplink;
    for (const std::size_t count : std::set<std::size_t>{1, nics_.size()}) {
      const bool one = count == 1;
      const auto* const which = one ? "one NIC" : "every NIC";
      const auto start = [&](std::string_view code, const char* confirm) {
        family({.code = code,
                .scope = one && nics_.size() > 1 ? FaultScope::Device : FaultScope::Host,
                .confirm = confirm,
                .devices = one ? nic_count() : 1,
                .prior = one ? 1 : kUnusual});
      };
      start(one ? kPortRateCode : kAllPortsRateCode, kConfirmPortRate);
      for (const int divisor : {2, 4}) {
        const Bandwidth speed = ports_.back().speed / divisor;
        degree(fmt::format("{} is slow: its port came up at {:g} Gb/s", which, speed.gbits()),
               on_devices(nics_, count, {.speed = speed}));
        if (divisor == 2) name_last_degree(fmt::format("{}'s port at {:g} Gb/s", which, speed.gbits()));
      }
      start(one ? kNicLinkCode : "all-nics-pcie", kConfirmLinkWidth);
      for (const Uplink narrow : narrower_links(link)) {
        degree(fmt::format("{} has a narrow PCIe link ({}, or as slow)", which, name_of(narrow)),
               on_devices(nics_, count, {.link = narrow}), narrow.lanes);
        if (narrow.lanes * 2 == link.lanes)
          name_last_degree(fmt::format("{} on a narrow PCIe link (x{})", which, narrow.lanes));
      }
    }
  }

  /// A fault that sends traffic through the CPU or its software, where servers differ much.
  void software_fault(FaultFamily kind, const std::string& cause, FaultEdit edit) {
    kind.looseness = kSoftwarePrior;
    family(std::move(kind));
    degree(cause, std::move(edit));
  }

  void add_network_settings() {
    const NodeSpec& node = load_.graph.spec();
    if (node.gdr && node.gpu.gdr) {
      software_fault({kGdrOffCode, FaultScope::Host,
                      "rerun with `NCCL_DEBUG=INFO` and `grep 'via NET'`: the lines lack GDRDMA; `lsmod | "
                      "grep peermem` shows whether the module is loaded",
                      "GPUDirect RDMA off"},
                     "GPUDirect RDMA is off", on_host({.gdr = false}));
      families_.back().kept_within = kUnmodelledLoss;
    }
    if (node.bios.relaxed_ordering.value_or(true)) {
      software_fault({.code = "relaxed-ordering",
                      .scope = FaultScope::Host,
                      .confirm = "run `sudo lspci -vvv | grep RlxdOrd` and `mlxconfig q | grep ORDERING`: it "
                                 "is off for the NICs; with `NCCL_DEBUG=INFO`, 'NET/IB : Using' lacks [RO]",
                      .name = "relaxed ordering off",
                      .prior = kUnusual},
                     "PCIe relaxed ordering is off",
                     with_node_edit([](NodeSpec& spec) { spec.bios.relaxed_ordering = false; }));
    }
    const auto rehang = [](NodeSpec& spec) { std::ranges::for_each(spec.sockets, hang_nics_on_cpu); };
    NodeSpec rehung = scenario_.node;
    rehang(rehung);
    if (rehung != scenario_.node) {
      software_fault({.code = "nic-on-cpu",
                      .scope = FaultScope::Host,
                      .confirm = "run `nvidia-smi topo -m`: a GPU's nearest NIC is PHB, NODE or SYS away, "
                                 "not PIX or PXB",
                      .name = "the NICs on the CPU",
                      .prior = kUnusual},
                     "the NICs hang on the CPU, not on the GPUs' PCIe switches (or a VM shows them so)",
                     with_node_edit(rehang));
    }
    const Job& job = scenario_.job;
    if (job.cores_per_process == 0 && job.gpus_per_thread * job.threads_per_process > 1) {
      software_fault({"cpu-binding", FaultScope::Host,
                      "run `taskset -pc PID` on a rank: it has one core; start it with `--bind-to none`, or "
                      "with one process per GPU",
                      "processes bound to one core"},
                     "CPU binding: each process has one core, which its GPUs' network proxies share",
                     [](Scenario& scenario, const FaultPlace&) { scenario.job.cores_per_process = 1; });
    }
  }

  void add_fabric_faults() {
    if (load_.row.sharp) {
      family({kSharpUnusedCode, FaultScope::Job,
              "rerun with `NCCL_DEBUG=INFO` and `grep -iE 'collnet|sharp'`: no connection goes via COLLNET, "
              "or the SHARP job fails; `sharp_hello -d DEVICE:1` tests the switches",
              "SHARP unused"});
      degree("SHARP is not in use", with_variable("NCCL_COLLNET_ENABLE", "0"));
    }
    if (scenario_.fabric.spreads()) {
      software_fault(
          {"ecmp", FaultScope::Fabric,
           "rerun with `NCCL_IB_QPS_PER_CONNECTION=4`, or on hosts of one leaf switch: busbw rises",
           "adaptive routing off"},
          "flows collide on spine links (ECMP or static routing)",
          [](Scenario& scenario, const FaultPlace&) { scenario.fabric.routing = FabricSpec::Routing::Ecmp; });
    }
  }

  void add_uplink_faults() {
    constexpr const char* kConfirm =
        "run `ibnetdiscover > fabric.txt` and `collsim fabric fabric.txt`: leaves have fewer uplinks than "
        "planned, or slower ones";
    constexpr std::array kFactors = {1.25, 1.5, 2.0, 3.0, 4.0, 8.0, 16.0, 32.0};
    family({.code = kLeafUplinksCode, .scope = FaultScope::Leaf, .confirm = kConfirm, .continuous = true});
    for (const double factor : kFactors) {
      degree(fmt::format("one leaf's uplinks are thin: they carry about {:.0f}% of their rate", 100 / factor),
             with_thin_leaf(factor));
      if (factor == 2) name_last_degree("half of a leaf's uplinks down");
    }
    family({.code = kThinUplinksCode, .scope = FaultScope::Fabric, .confirm = kConfirm, .continuous = true});
    for (const double factor : kFactors) {
      degree(fmt::format("all uplinks are thin: the spine is oversubscribed about {:g} times as much as "
                         "described",
                         factor),
             with_thin_spine(factor));
      if (factor == 2) name_last_degree("all uplinks at half their rate");
    }
  }

  void add_tcp_fallback() {
    if (scenario_.fabric.kind == FabricSpec::Kind::Tcp) return;
    const FaultEdit without_rdma = with_variable("NCCL_IB_DISABLE", "1");
    software_fault({kSocketsCode, FaultScope::Job,
                    "rerun with `NCCL_DEBUG=INFO` and `grep 'Using network'`: it says Socket; `ibv_devinfo` "
                    "then shows whether the job sees the NICs",
                    "TCP in place of RDMA"},
                   "NCCL fell back to TCP sockets", without_rdma);
    // About as often, sockets take one management interface, which the system does not describe.
    constexpr std::array kInterfaceGbits = {100, 80, 63, 50, 40, 32, 25, 20, 16, 13, 10, 8, 5, 2, 1};
    families_.back().degrees.back().prior = kInterfaceGbits.size();
    for (const double gbits : kInterfaceGbits) {
      const Bandwidth speed = Bandwidth::from_gbits(gbits);
      if (speed > ports_.back().speed) continue;
      std::vector<Fault> faults = {{.device = nics_.back(), .speed = speed}};
      for (const NetPort& port : net_ports(load_.graph.spec())) {
        if (port.number != ports_.back().number)
          faults.push_back({.device = fmt::format("nic{}", port.number), .down = true});
      }
      degree(fmt::format("NCCL fell back to TCP sockets, on one interface of about {:g} Gb/s", gbits),
             [=](Scenario& scenario, const FaultPlace& place) {
               scenario.faults.insert(scenario.faults.end(), faults.begin(), faults.end());
               without_rdma(scenario, place);
             });
    }
  }

  void add_gpu_faults() {
    const VertexId gpu = load_.graph.gpu(scenario_.job.devices.back());
    if (gpu == kNoVertex) return;
    const int count = static_cast<int>(gpus_.size());
    const Uplink link = load_.graph.vertex(gpu).uplink;
    family({.code = kGpuLinkCode, .confirm = kConfirmLinkWidth, .devices = count});
    for (const Uplink narrow : narrower_links(link)) {
      degree(fmt::format("one GPU has a narrow PCIe link ({}, or as slow)", name_of(narrow)),
             on_devices(gpus_, 1, {.link = narrow}), narrow.lanes);
      if (narrow.lanes * 2 == link.lanes)
        name_last_degree(fmt::format("one GPU on a narrow PCIe link (x{})", narrow.lanes));
    }
    int nvlinks = 0;
    for (VertexId other = 0; other < std::ssize(load_.graph.vertices()); ++other)
      nvlinks += load_.graph.nvlinks(gpu, other);
    if (load_.links(ResourceKind::Nvlink).empty()) return;
    family({.code = kNvlinksCode,
            .confirm = "run `nvidia-smi nvlink --status`: links are inactive",
            .devices = count});
    for (int lost = 1; lost <= nvlinks; ++lost) {
      degree(fmt::format("one GPU has lost {} of its {} NVLinks", lost, nvlinks),
             on_devices(gpus_, 1, {.nvlinks = nvlinks - lost}), 1.0 / lost);
      if (lost == std::max(1, nvlinks / 3))
        name_last_degree(fmt::format("one GPU short of {} of its {} NVLinks", lost, nvlinks));
    }
  }

  void add_host_settings() {
    if (!load_.graph.spec().acs) {
      software_fault({"acs", FaultScope::Host,
                      "run `sudo lspci -vvv | grep ACSCtl`: PCIe switches show SrcValid+", "ACS on"},
                     "ACS is on and sends PCIe peer traffic through the CPU", on_host({.acs = true}));
    }
    if (gpus_.size() < 2) return;
    software_fault(
        {.code = "p2p-off",
         .scope = FaultScope::Host,
         .confirm = "run `nvidia-smi topo -p2p r` and `env | grep NCCL_P2P`: a pair is not OK, or a variable "
                    "forbids it; with `NCCL_DEBUG=INFO`, channels go via SHM",
         .name = "P2P off",
         .prior = load_.links(ResourceKind::Nvlink).empty() ? 1 : kUnusual},
        "P2P between GPUs is off", with_variable("NCCL_P2P_DISABLE", "1"));
    if (!traits_of(load_.row.choice.algorithm).nvswitch) return;
    family({kNvlsUnusedCode, FaultScope::Host,
            "rerun with `NCCL_DEBUG=INFO` and `grep -i nvls`: it shows 0 nvls channels, or that multicast is "
            "not available",
            "NVLS unused"});
    degree("NVLS (NVLink SHARP) is not in use", with_variable("NCCL_NVLS_ENABLE", "0"));
  }

  void add_numa_setting() {
    const NodeSpec& node = scenario_.node;
    if (!is_epyc(node.cpu)) return;
    const auto with_domains = [](int count) {
      return with_node_edit([count](NodeSpec& spec) { spec.bios.numa_per_socket = count; });
    };
    const std::string cause =
        "the NUMA setting: one domain per socket (NPS1) slows traffic through host memory";
    if (numa_per_socket(node) > 1) {
      software_fault({"numa-setting", FaultScope::Host, kConfirmNuma, "one NUMA domain per socket"}, cause,
                     with_domains(1));
    } else if (interleaves_slowly(node)) {
      family({.code = "numa-setting",
              .scope = FaultScope::Job,
              .confirm = kConfirmNuma,
              .looseness = kBiosLooseness,
              .prior = kExpected,
              .repair = with_domains(4)});
      degree(cause + ", here by more than predicted", with_domains(1));
    }
  }

  void add_release_defects() {
    const auto add = [&](const Defect& defect, const std::string& release, FaultEdit edit) {
      family({.code = defect.code,
              .scope = FaultScope::Job,
              .confirm = fmt::format("run again with {}, or with NCCL {} or later, which mends it",
                                     way_round_text(defect), version_text(defect.mended)),
              .looseness = defect.reported_busbw ? kReportLooseness : kLinkPrior,
              .prior = defect.reported_busbw ? kExpected : 1,
              .defect = defect.reported_busbw ? &defect : nullptr});
      degree(fmt::format("a known defect of {}: {}", release, defect.effect), std::move(edit));
    };
    const auto met = defects_met(simulator_.plans().front(), scenario_.job);
    for (const Defect& defect : known_defects()) {
      if (std::ranges::count(met, &defect) > 0) {
        if (defect.reported_busbw) add(defect, "this NCCL release", [](Scenario&, const FaultPlace&) {});
      } else if (!defect.reported_busbw && could_show_in_another_release(defect)) {
        add(defect,
            fmt::format("NCCL {} up to {}, if that was the release", version_text(defect.since),
                        version_text({defect.mended.major, defect.mended.minor - 1})),
            [&defect](Scenario& scenario, const FaultPlace&) { scenario.job.nccl = defect.since; });
        families_.back().doubts_release = true;
      }
    }
  }

  void add_unknown_defect() {
    family(unsimulated_fault(
               "release", FaultScope::Job,
               fmt::format("the NCCL release ({}), by a difference from others that is not modelled",
                           version_text(scenario_.job.nccl)),
               "run again with an older and a newer release first on `LD_LIBRARY_PATH`: one is faster",
               kUnmodelledLoss))
        .prior = kUnusual;
  }

  [[nodiscard]] bool could_show_in_another_release(const Defect& defect) const {
    const Job& job = scenario_.job;
    if (defect.when.collective.value_or(job.collective) != job.collective || ports_.empty()) return false;
    return job.nccl < defect.since || job.nccl >= defect.mended;
  }

  const Simulator& simulator_;
  const Scenario& scenario_;
  const NodeLoad& load_;
  std::vector<NetPort> ports_;
  std::vector<std::string> nics_;
  std::vector<std::string> gpus_;
  std::vector<FaultFamily> families_;
};

}  // namespace

FaultFamily unsimulated_fault(std::string_view code, FaultScope scope, std::string cause, std::string confirm,
                              double most_loss) {
  return {.code = code,
          .scope = scope,
          .confirm = std::move(confirm),
          .degrees = {{std::move(cause), nullptr}},
          .kept_within = most_loss};
}

std::vector<FaultFamily> fault_catalog(const Simulator& simulator, const NodeLoad& load) {
  return FaultCatalog(simulator, load).list();
}

}  // namespace collsim::detail
