#include "spec/validate.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/text.hpp"
#include "spec/experts.hpp"
#include "spec/faults.hpp"
#include "spec/limits.hpp"
#include "spec/names.hpp"
#include "spec/validate_fabric.hpp"
#include "spec/validate_node.hpp"

namespace collsim::detail {
namespace {

/// Whether a range ends, and how many sizes it has, depends on the GPU's memory. The sweep checks that.
void validate_sizes(const SizeRange& range, const Member& at) {
  (at / "min").expect(range.min);
  (at / "max").expect(range.max);
  (at / "step").expect(range.step);
}

void validate_sizes(const std::vector<Bytes>& sizes, const Member& at) {
  if (sizes.empty()) at.fail("a job needs at least one size");
  for (std::size_t i = 0; i < sizes.size(); ++i) (at / i).expect(sizes[i]);
}

void validate_devices(const std::vector<int>& devices, const Member& at) {
  if (devices.empty()) at.fail("a job needs at least one GPU");
  std::set<int> taken;
  for (std::size_t i = 0; i < devices.size(); ++i) {
    (at / i).expect(devices[i], kDeviceNumberRange);
    if (!taken.insert(devices[i]).second) (at / i).fail(fmt::format("gpu{} is listed twice", devices[i]));
  }
}

void validate_effect(bool /*value*/, ValueRange<double> /*range*/, const Member& /*at*/) {}
void validate_effect(double ratio, ValueRange<double> /*range*/, const Member& at) {
  at.expect(ratio, kRatioRange);
}
void validate_effect(Bandwidth rate, ValueRange<double> /*range*/, const Member& at) { at.expect(rate); }
void validate_effect(Uplink link, ValueRange<double> /*range*/, const Member& at) { at.expect(link); }
void validate_effect(int value, ValueRange<double> range, const Member& at) {
  at.expect(value, ValueRange<int>{static_cast<int>(range.min), static_cast<int>(range.max)});
}
template <typename Value>
void validate_effect(const std::optional<Value>& value, ValueRange<double> range, const Member& at) {
  if (value) validate_effect(*value, range, at);
}

/// Whether the members fit together. Each is already within its range.
class FitCheck {
 public:
  FitCheck(const Scenario& scenario, RankLayout layout)
      : scenario_(scenario), by_job_(layout == RankLayout::ByJob) {}

  void run() const {
    if (by_job_) check_size();
    check_usable(scenario_.node, "/job/devices", "/nodes", "the node");
    if (scenario_.advertised) check_advertised(*scenario_.advertised);
    for (std::size_t i = 0; i < scenario_.faults.size(); ++i)
      check_fault(scenario_.faults[i], Member() / "faults" / i);
    if (by_job_) check_faulty_nodes();
  }

 private:
  [[noreturn]] static void fail(const std::string& pointer, const std::string& cause) {
    throw InvalidMember(pointer, cause);
  }

  void check_size() const {
    const auto gpus = std::int64_t{scenario_.nodes} * std::ssize(scenario_.job.devices);
    if (gpus > kMaxGpus)
      fail("/nodes", fmt::format("a job has 1 to {} GPUs (the limit), not {}", kMaxGpus, gpus));
    if (scenario_.job.ranks_per_gpu > 1 && scenario_.job.ranks_per_node() > kMaxGpusPerNode) {
      fail("/job/ranks_per_gpu", fmt::format("a node runs at most {} ranks (the limit), not {}",
                                             kMaxGpusPerNode, scenario_.job.ranks_per_node()));
    }
    const auto ranks = gpus * scenario_.job.ranks_per_gpu;
    if (ranks > kMaxGpus)
      fail("/nodes", fmt::format("a job has 1 to {} ranks (the limit), not {}", kMaxGpus, ranks));
    if (scenario_.job.root >= ranks) {
      fail("/job/root",
           fmt::format("rank {} does not exist; the job has ranks 0 to {}", scenario_.job.root, ranks - 1));
    }
  }

  void check_usable(const NodeSpec& node, const std::string& gpu_place, const std::string& nic_place,
                    const std::string& which) const {
    if (!by_job_) return;
    const std::vector<int> gpus = gpu_numbers(node);
    for (const int gpu : scenario_.job.devices) {
      if (std::binary_search(gpus.begin(), gpus.end(), gpu)) continue;
      fail(gpu_place,
           fmt::format("the job uses gpu{}, which {} lacks; choose GPUs with --devices or job.devices", gpu,
                       which));
    }
    if (scenario_.nodes > node.domain_nodes && net_ports(node).empty()) {
      fail(nic_place,
           fmt::format("a job on {} nodes needs a NIC, but {} has none; add \"nic0\" to its sockets "
                       "(`collsim export` gives a scenario to edit)",
                       scenario_.nodes, which));
    }
  }

  void check_advertised(const NodeSpec& shown) const {
    const auto require = [&](const std::string& device) {
      if (!devices_named(device).empty()) return;
      fail("/advertised",
           fmt::format("{} is advertised, but the node does not have it; devices match by number", device));
    };
    for (const int gpu : gpu_numbers(shown)) require(fmt::format("gpu{}", gpu));
    for (const NetPort& port : net_ports(shown)) require(fmt::format("nic{}", port.number));
    check_usable(shown, "/advertised", "/advertised", "the advertised node");
    std::set<std::pair<int, int>> wired;
    for (const auto& bundle : scenario_.node.nvlinks) {
      if (bundle.count > 0) wired.insert(std::minmax(bundle.gpu, bundle.peer));
    }
    for (const auto& bundle : shown.nvlinks) {
      if (bundle.count == 0 || wired.contains(std::minmax(bundle.gpu, bundle.peer))) continue;
      fail(
          "/advertised",
          fmt::format("an NVLink from gpu{} to {} is advertised, but the node does not have it", bundle.gpu,
                      bundle.peer == NvlinkBundle::kSwitch ? "NVSwitch" : fmt::format("gpu{}", bundle.peer)));
    }
  }

  /// Only switches can share a name.
  [[nodiscard]] std::vector<const Item*> devices_named(const std::string& name) const {
    std::vector<const Item*> found;
    for_each_item(scenario_.node, [&](const Item& item) {
      if (is_device(item, name)) found.push_back(&item);
    });
    return found;
  }

  [[nodiscard]] std::vector<std::string> known_devices() const {
    std::vector<std::string> names;
    for (const int gpu : gpu_numbers(scenario_.node)) names.push_back(fmt::format("gpu{}", gpu));
    for (const NetPort& port : net_ports(scenario_.node)) names.push_back(fmt::format("nic{}", port.number));
    for_each_item(scenario_.node, [&](const Item& item) {
      if (item.kind == Item::Kind::Switch && !switch_label(item).empty()) names.push_back(switch_label(item));
    });
    return names;
  }

  void check_fault(const Fault& fault, const Member& at) const {
    const bool in_fabric = !fault.fabric_switch.empty() || fault.port;
    if (in_fabric) validate_switch_fault(fault, at);
    if (fault.node && !fault.host.empty()) at.fail("a fault names a \"node\" or a \"host\", not both");
    if (fault.node && (*fault.node < 0 || *fault.node >= scenario_.nodes)) {
      (at / "node")
          .fail(fmt::format("node {} does not exist; the job has nodes 0 to {}", *fault.node,
                            scenario_.nodes - 1));
    }
    const std::vector<const Item*> named = devices_named(fault.device);
    if (named.size() > 1)
      (at / "device").fail(fmt::format("{} switches are named {}", named.size(), quote(fault.device)));
    const Item* item = named.empty() ? nullptr : named.front();
    if (item == nullptr && !fault.device.empty())
      (at / "device").fail(unknown_name("device", fault.device, known_devices()));
    for (const FaultEffect& effect : fault_effects()) {
      if (!effect.is_in(fault)) continue;
      std::visit([&](auto member) { validate_effect(fault.*member, effect.range, at / effect.key); },
                 effect.member);
      if (item == nullptr && effect.apply_to_node == nullptr && !in_fabric) {
        at.fail(fmt::format(
            "this fault needs a \"device\"; only {} apply to a whole node",
            effect_keys([](const FaultEffect& other) { return other.apply_to_node != nullptr; })));
      }
      if (item == nullptr || effect.objection == nullptr) continue;
      if (const std::string cause = effect.objection(fault, scenario_.node, *item); !cause.empty())
        (at / effect.key).fail(cause);
    }
  }

  void check_faulty_nodes() const {
    std::vector<Fault> everywhere;
    std::map<int, std::vector<Fault>> by_node;
    for (const Fault& fault : node_faults(scenario_)) {
      if (fault.down) (fault.node ? by_node[*fault.node] : everywhere).push_back(fault);
    }
    if (!everywhere.empty()) by_node.try_emplace(0);
    for (const NodeSpec* healthy :
         {&scenario_.node, scenario_.advertised ? &*scenario_.advertised : nullptr}) {
      if (healthy == nullptr || by_node.empty()) continue;
      const NodeSpec common = with_faults(*healthy, everywhere);
      for (const auto& [node, faults] : by_node) {
        check_usable(with_faults(common, faults), "/faults", "/faults",
                     fmt::format("node {}, with its faults,", node));
      }
    }
  }

  const Scenario& scenario_;
  bool by_job_;
};

}  // namespace

void validate_settings(const Job& job) {
  constexpr std::int64_t kWidestElement = 16;
  const Member at = Member() / "job";
  (at / "collective").expect_enum(job.collective, kCollectiveCount);
  validate_experts(job);
  (at / "gpus_per_thread").expect(job.gpus_per_thread, kPerProcessRange);
  (at / "threads_per_process").expect(job.threads_per_process, kPerProcessRange);
  std::visit([&](const auto& sizes) { validate_sizes(sizes, at / "sizes"); }, job.sizes);
  if (const std::int64_t bytes = job.dtype.size.count(); bytes < 1 || kWidestElement % bytes != 0) {
    (at / "dtype" / "size").fail(fmt::format("an element has 1, 2, 4, 8 or 16 bytes, not {}", bytes));
  }
  (at / "reduction").expect_name(job.reduction, reduction_names());
  (at / "root").expect(job.root, kIndexRange);
  (at / "iterations").expect(job.iterations, kIterationsRange);
  if (job.nccl.major < 1 || !kNcclMinorRange.contains(job.nccl.minor)) {
    (at / "nccl")
        .fail(fmt::format("{}.{} is not a version of NCCL, such as 2.27", job.nccl.major, job.nccl.minor));
  }
  (at / "register").expect_enum(job.registration, registration_names().size());
  (at / "cores_per_process").expect(job.cores_per_process, kCoresRange);
  (at / "ranks_per_gpu").expect(job.ranks_per_gpu, kRanksPerGpuRange);
  if (job.ranks_per_gpu > 1 && job.nccl < NcclVersion{2, 30}) {
    (at / "ranks_per_gpu")
        .fail(fmt::format("NCCL {}.{} allows one rank on a GPU; several need 2.30 or later (--nccl 2.30)",
                          job.nccl.major, job.nccl.minor));
  }
}

void validate(const Scenario& scenario, RankLayout layout) {
  const Member root;
  validate_node(scenario.node, root / "node");
  if (scenario.advertised) validate_node(*scenario.advertised, root / "advertised");
  (root / "nodes").expect(scenario.nodes, kNodesRange);
  validate_fabric(scenario);
  validate_devices(scenario.job.devices, root / "job" / "devices");
  validate_settings(scenario.job);
  FitCheck(scenario, layout).run();
}

}  // namespace collsim::detail
