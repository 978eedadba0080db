#include "input/nccl_tests/run_layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <set>

#include "core/error.hpp"
#include "input/nccl_tests/logged_test.hpp"
#include "spec/hosts.hpp"

namespace collsim::detail::logs {
namespace {

struct RunShape {
  int nodes = 1;
  int per_node = 1;
};

bool has_several_groups(const MeasuredRun& run) {
  return std::ranges::any_of(run.ranks, [&](const auto& rank) { return rank.group != run.ranks[0].group; });
}

RunShape shape_of_whole_list(const MeasuredRun& run, Notes& notes) {
  std::map<std::string_view, int> counts;
  for (const LoggedRank& rank : run.ranks) ++counts[rank.host];
  const auto& [first_host, per_host] = *counts.begin();
  for (const auto& [host, count] : counts) {
    if (count == per_host) continue;
    throw Error(
        fmt::format("{} has {} ranks and {} has {}; only equal numbers on every host can be simulated",
                    quote(first_host), per_host, quote(host), count));
  }
  const int ranks = static_cast<int>(run.ranks.size());
  // Containers may all carry one name. A GPU that comes round again then marks the next node.
  const auto again = std::find_if(run.ranks.begin() + 1, run.ranks.end(), [&](const LoggedRank& rank) {
    return rank.device == run.ranks[0].device && rank.bus_id == run.ranks[0].bus_id;
  });
  const int period = static_cast<int>(again - run.ranks.begin());
  if (counts.size() == 1 && period > 1 && period < ranks && ranks % period == 0) {
    notes.assume(
        "node-count",
        fmt::format("all ranks name one host, but its GPUs repeat, so the run has {} nodes", ranks / period));
    return {ranks / period, period};
  }
  return {ranks / per_host, per_host};
}

/// The ranks per node that a device list with gaps still shows.
int per_node_of_cut_list(const MeasuredRun& run, const Job& job) {
  if (run.hosts().size() < 2) return job.ranks_per_node();
  return (std::ranges::max(run.ranks, {}, &LoggedRank::device).device + 1) * job.ranks_per_gpu;
}

RunShape shape_from_factor(const PossibleCollective& fit, RunShape given) {
  const auto fits = [&](int ranks) { return ranks >= fit.fewest_ranks && ranks <= fit.most_ranks; };
  if (fits(given.nodes * given.per_node)) return given;
  const int nodes = static_cast<int>(divide_up(fit.fewest_ranks, given.per_node));
  if (fits(nodes * given.per_node) && !fits((nodes + 1) * given.per_node)) return {nodes, given.per_node};
  if (fit.fewest_ranks != fit.most_ranks) {
    throw Error(
        fmt::format("the log does not list its ranks, and its busbw factor fits several counts from {} "
                    "up; give --nodes and --devices",
                    fit.fewest_ranks));
  }
  const int ranks = fit.fewest_ranks;
  if (ranks % given.nodes == 0 && ranks / given.nodes < given.per_node)
    return {given.nodes, ranks / given.nodes};
  if (ranks < given.per_node) return {1, ranks};
  throw Error(
      fmt::format("the log has {} ranks but does not list them, and nodes of {} GPUs do not make that "
                  "number; give --nodes and --devices",
                  ranks, given.per_node));
}

RunShape shape_of_run(const MeasuredRun& run, PossibleCollective fit, Scenario& scenario, Notes& placed) {
  const RunShape given{scenario.nodes, scenario.job.ranks_per_node()};
  if (run.nodes) {
    // NCCL counts an NVLink domain as one node.
    const auto gpus = std::ssize(gpu_numbers(scenario.node)) * scenario.job.ranks_per_gpu;
    const int nodes = std::max({*run.nodes, static_cast<int>(divide_up(fit.fewest_ranks, gpus)),
                                static_cast<int>(run.hosts().size())});
    if (fit.fewest_ranks % nodes == 0) return {nodes, fit.fewest_ranks / nodes};
    throw Error(fmt::format("its {} ranks do not make {} equal nodes", fit.fewest_ranks, nodes));
  }
  const int listed = listed_communicator_size(run);
  const bool no_gaps = listed > 0 && run.ranks.back().rank + 1 == std::ssize(run.ranks);
  if (no_gaps && (listed >= fit.fewest_ranks || has_several_groups(run))) {
    if (listed > fit.most_ranks) {
      placed.warn(
          "rank-count-differs",
          fmt::format("{}: its busbw column does not fit the {} ranks that it lists", run.place(), listed));
    }
    return shape_of_whole_list(run, scenario.notes);
  }
  // The factor tells the size of one communicator, and nothing of how many there were.
  if (scenario.job.env.contains("NCCL_TESTS_SPLIT") || scenario.job.env.contains("NCCL_TESTS_SPLIT_MASK"))
    return given;
  if (listed > 0 && fit.fewest_ranks <= run.ranks.back().rank + 1) {
    fit.fewest_ranks = fit.most_ranks = run.ranks.back().rank + 1;
  }
  const RunShape shape = shape_from_factor(fit, {given.nodes, per_node_of_cut_list(run, scenario.job)});
  placed.assume(
      "rank-count",
      fmt::format("{}: the log does not list all its ranks; {} of them on each of {} node(s) fit its "
                  "columns (--nodes and --devices say otherwise)",
                  run.place(), shape.per_node, shape.nodes));
  return shape;
}

/// The GPU whose PCI address a rank's line shows; none where the system has no addresses.
std::optional<int> gpu_at_address(const NodeSpec& node, const std::string& logged) {
  std::vector<int> found;
  for_each_item(node, [&](const Item& item) {
    if (item.kind != Item::Kind::Gpu || item.bus_id.empty() || logged.empty()) return;
    const std::string address = to_lower(item.bus_id);
    const auto fields = split(address, ':');
    const bool bus_only = logged.starts_with("0x") && fields.size() == 3 && fields[1] == logged.substr(2);
    if (bus_only || address.starts_with(logged)) found.push_back(item.number);
  });
  return found.size() == 1 ? std::optional(found[0]) : std::nullopt;
}

/// The GPU behind CUDA's number.
std::optional<int> visible_gpu(const MeasuredRun& run, int device) {
  const auto visible = run.launch.env.find("CUDA_VISIBLE_DEVICES");
  if (visible == run.launch.env.end()) return device;
  const auto numbers = split(visible->second, ',');
  const auto number = device < std::ssize(numbers) ? parse_integer(numbers[device]) : std::nullopt;
  return number >= 0 && number <= kMaxDeviceNumber ? std::optional(static_cast<int>(*number)) : std::nullopt;
}

std::vector<int> devices_of_run(const MeasuredRun& run, int count, Scenario& scenario) {
  const std::vector<int> all = gpu_numbers(scenario.node);
  const std::vector<int>& given = scenario.job.devices;
  if (count > std::ssize(all)) {
    throw Error(
        fmt::format("the run has {} GPUs per node, and the system's node only {}", count, all.size()));
  }
  if (count == std::ssize(given)) return given;
  const auto on_first_host = [&](const std::function<std::optional<int>(const LoggedRank&)>& identify) {
    std::vector<int> devices;
    for (const LoggedRank& rank : run.ranks) {
      if (rank.host != run.ranks[0].host || std::ssize(devices) == count) continue;
      const auto gpu = identify(rank);
      if (gpu && std::ranges::count(all, *gpu) > std::ranges::count(devices, *gpu)) devices.push_back(*gpu);
    }
    return devices;
  };
  auto devices = on_first_host([&](const auto& rank) { return gpu_at_address(scenario.node, rank.bus_id); });
  if (std::ssize(devices) == count) return devices;
  devices = on_first_host([&](const auto& rank) { return visible_gpu(run, rank.device); });
  if (std::ssize(devices) != count) devices.assign(all.begin(), all.begin() + count);
  std::vector<std::string> names;
  names.reserve(devices.size());
  for (const int device : devices) names.push_back(std::to_string(device));
  scenario.notes.assume(
      "devices", fmt::format("a run on {} of a node's GPUs used numbers {} (--devices says otherwise)", count,
                             join(names, ",")));
  return devices;
}

/// The value of NCCL_TESTS_SPLIT that gives each process its logged group.
std::string split_of_groups(const MeasuredRun& run) {
  const int per_process = run.launch.threads_per_process.value_or(1) * run.launch.gpus_per_thread.value_or(1);
  const auto gives_groups = [&](const auto& group_of) {
    return std::ranges::all_of(
        run.ranks, [&](const auto& rank) { return group_of(rank.rank / per_process) == rank.group; });
  };
  int mask = 0;
  for (const LoggedRank& rank : run.ranks) mask |= rank.group;
  const int modulus = std::ranges::max(run.ranks, {}, &LoggedRank::group).group + 1;
  const int divisor = std::max(1, listed_communicator_size(run) / per_process);
  if (gives_groups([&](int process) { return process % modulus; })) return fmt::format("MOD {}", modulus);
  if (gives_groups([&](int process) { return process / divisor; })) return fmt::format("DIV {}", divisor);
  if (gives_groups([&](int process) { return process & mask; })) return fmt::format("AND {}", mask);
  const int lowest = run.ranks[0].group;
  if (gives_groups([&](int process) { return process | lowest; })) return fmt::format("OR {}", lowest);
  throw Error("no value of NCCL_TESTS_SPLIT gives the groups in its device list");
}

/// Only a system that names its hosts can tell one from another.
void take_hosts_of_run(const MeasuredRun& run, Scenario& scenario) {
  const std::vector<std::string> hosts = run.hosts();
  if (std::ssize(hosts) != scenario.nodes || (!scenario.fabric.graph && scenario.hosts.empty())) return;
  std::vector<std::string> unknown;
  if (scenario.fabric.graph) {
    const HostIndex known(*scenario.fabric.graph);
    std::ranges::copy_if(hosts, std::back_inserter(unknown),
                         [&](const std::string& host) { return !known.find(host); });
  }
  if (unknown.empty()) {
    scenario.hosts = hosts;
    return;
  }
  const bool has_room = std::ssize(job_hosts(scenario)) == scenario.nodes;
  scenario.notes.warn("logged-hosts-unknown",
                      fmt::format("the fabric has no host {}, so that run is simulated on {}",
                                  some_names(unknown), has_room ? "other hosts" : "a planned fabric"));
  if (has_room) return;
  scenario.hosts = hosts;
  scenario.fabric.graph.reset();
  std::erase_if(scenario.faults, [](const Fault& fault) { return !fault.fabric_switch.empty(); });
}

}  // namespace

int listed_communicator_size(const MeasuredRun& run) {
  return static_cast<int>(
      std::ranges::count_if(run.ranks, [&](const auto& rank) { return rank.group == run.ranks[0].group; }));
}

bool has_dealt_ranks(const MeasuredRun& run) {
  std::set<std::string_view> begun;
  std::string_view current;
  for (const LoggedRank& rank : run.ranks) {
    if (rank.host.empty() || rank.host == current) continue;
    if (!begun.insert(current = rank.host).second) return true;
  }
  return false;
}

void apply_layout(const MeasuredRun& run, const PossibleCollective& fit, Scenario& scenario, Notes& placed) {
  if (!run.ranks.empty()) {
    std::erase_if(scenario.job.env,
                  [](const auto& entry) { return entry.first.starts_with("NCCL_TESTS_SPLIT"); });
    if (has_several_groups(run)) scenario.job.env["NCCL_TESTS_SPLIT"] = split_of_groups(run);
  }
  RunShape shape = shape_of_run(run, fit, scenario, placed);
  const int per_gpu = scenario.job.ranks_per_gpu;
  const int room = static_cast<int>(gpu_numbers(scenario.node).size()) * per_gpu / shape.per_node;
  if (const int together = std::min(run.side_by_side, room); together > 1) {
    // Jobs give neighbouring GPUs to the groups inside a node, and strided ones to those across nodes.
    scenario.job.env["NCCL_TESTS_SPLIT"] =
        shape.nodes == 1 ? fmt::format("DIV {}", shape.per_node) : fmt::format("MOD {}", together);
    shape.per_node *= together;
  }
  if (shape.per_node % per_gpu != 0) {
    throw Error(fmt::format("its {} ranks per node are no multiple of job.ranks_per_gpu ({})", shape.per_node,
                            per_gpu));
  }
  scenario.job.devices = devices_of_run(run, shape.per_node / per_gpu, scenario);
  scenario.nodes = shape.nodes;
  take_hosts_of_run(run, scenario);
  if (std::erase_if(scenario.faults, [&](const Fault& fault) { return fault.node >= shape.nodes; }) > 0) {
    scenario.notes.assume("faults-left-out",
                          "the system's faults on nodes that a run does not have are left out");
  }
}

}  // namespace collsim::detail::logs
