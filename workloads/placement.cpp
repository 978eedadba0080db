#include "workloads/placement.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "core/error.hpp"
#include "core/text.hpp"

namespace collsim::detail {
namespace {

/// Whether what two sets of nodes send among themselves cannot meet.
bool fabric_never_blocks(const FabricSpec& fabric) {
  const bool fat_tree =
      fabric.layout == FabricSpec::Layout::Rail || fabric.layout == FabricSpec::Layout::TopOfRack;
  return fat_tree && fabric.oversubscription == 1 && fabric.spreads() && fabric.congestion_control &&
         !fabric.sharp && !fabric.graph;
}

/// Per node, the first node of its NVLink domain. Empty unless the fabric names blocks, as Slurm's file can.
std::vector<int> domains_from_blocks(const Scenario& scenario) {
  if (scenario.node.domain_nodes == 1 || !scenario.fabric.graph) return {};
  return build_cluster(scenario).nvlink_domains;
}

int domain_of(int node, const Scenario& scenario, const std::vector<int>& blocks) {
  return blocks.empty() ? node - node % scenario.node.domain_nodes : blocks[node];
}

/// Indices of communicators, by the lowest node of those that they are linked with.
std::map<int, std::vector<std::size_t>> sets_sharing_nodes(int nodes,
                                                           const std::vector<Communicator>& communicators) {
  std::vector<int> parent(nodes);
  std::iota(parent.begin(), parent.end(), 0);
  const auto lowest = [&](int node) {
    while (parent[node] != node) node = parent[node] = parent[parent[node]];
    return node;
  };
  for (const Communicator& gpus : communicators) {
    for (const GpuRef gpu : gpus) {
      const int own = lowest(gpu.node);
      const int first = lowest(gpus.front().node);
      parent[std::max(own, first)] = std::min(own, first);
    }
  }
  std::map<int, std::vector<std::size_t>> sets;
  for (std::size_t i = 0; i < communicators.size(); ++i)
    sets[lowest(communicators[i].front().node)].push_back(i);
  return sets;
}

/// 0 unless NVLink joins all GPUs of a node.
int ranks_per_domain(const Scenario& scenario) {
  const auto& links = scenario.node.nvlinks;
  const bool switched = std::ranges::count(links, NvlinkBundle::kSwitch, &NvlinkBundle::peer) > 0;
  if (!switched && links.size() < gpu_numbers(scenario.node).size()) return 0;
  return scenario.node.domain_nodes * scenario.job.ranks_per_node();
}

/// The sizes next to the group's own that tile a domain and the job, and a smaller domain that the group
/// tiles. Where blocks are the domains, the choice of hosts decides.
std::string layouts_inside_domains(const Scenario& scenario, const RankGroup& group, int domain,
                                   bool has_blocks) {
  const std::vector<Rank>& first = group.communicators.front();
  const int stride = first[1] - first[0];
  const int per_node = scenario.job.ranks_per_node();
  const std::int64_t tile = std::lcm<std::int64_t>(first.back() - first.front() + stride, per_node);
  if (has_blocks && tile <= domain)
    return fmt::format("list --hosts block by block, with a multiple of {} from each", tile / per_node);
  const auto tiles = [&](int size) {
    return std::gcd(domain, ranks_of(scenario)) % (std::int64_t{size} * stride) == 0 &&
           group.parts % size == 0;
  };
  std::vector<std::string> sizes;
  for (int size = group.size() - 1; size > 1 && sizes.empty(); --size) {
    if (tiles(size)) sizes.push_back(std::to_string(size));
  }
  for (int size = group.size() + 1; size <= domain / stride; ++size) {
    if (!tiles(size)) continue;
    sizes.push_back(std::to_string(size));
    break;
  }
  const bool is_axis = group.size_key.empty();
  const std::string& key = is_axis ? group.name : group.size_key;
  std::vector<std::string> remedies;
  if (!sizes.empty()) remedies.push_back(fmt::format("make {} {}", key, join(sizes, " or ")));
  if (const auto used = domain / tile * tile; used > 0 && used < domain) {
    remedies.push_back(fmt::format("use {} GPUs of each domain (--set /node/nvlink/domain_nodes={})", used,
                                   used / per_node));
  }
  if (is_axis && stride > 1 && domain % group.size() == 0)
    remedies.push_back(fmt::format("put {} first in the order", group.name));
  return remedies.empty() ? fmt::format("make {} 1", key) : join(remedies, ", or ");
}

}  // namespace

int ranks_of(const Scenario& scenario) { return scenario.nodes * scenario.job.ranks_per_node(); }

int domains_spanned(const Scenario& scenario, const std::vector<Rank>& ranks) {
  const std::vector<int> blocks = domains_from_blocks(scenario);
  std::set<int> domains;
  for (const Rank rank : ranks)
    domains.insert(domain_of(rank / scenario.job.ranks_per_node(), scenario, blocks));
  return static_cast<int>(domains.size());
}

void require_rank_per_gpu(const Scenario& scenario, double ranks, const std::string& place,
                          std::string_view subject) {
  if (ranks == ranks_of(scenario)) return;
  const int per_node = scenario.job.ranks_per_node();
  const std::string remedy = std::fmod(ranks, per_node) == 0
                                 ? fmt::format("pass --nodes {:.0f}", ranks / per_node)
                                 : "pass --nodes and --devices to match";
  throw Error(place, fmt::format("{} {:.0f} GPUs, but the system has {} ({} x {} per node); {}", subject,
                                 ranks, ranks_of(scenario), scenario.nodes, per_node, remedy));
}

std::vector<Communicator> gpus_of_group(const Scenario& scenario, const RankGroup& group) {
  const std::vector<int>& devices = scenario.job.devices;
  const int per_node = scenario.job.ranks_per_node();
  std::vector<Communicator> communicators;
  for (const std::vector<Rank>& ranks : group.communicators) {
    Communicator& gpus = communicators.emplace_back();
    for (const Rank rank : ranks)
      gpus.push_back({rank / per_node, devices[rank % per_node / scenario.job.ranks_per_gpu]});
  }
  return communicators;
}

std::vector<int> keep_distinct(const Scenario& scenario, std::vector<Communicator>& communicators) {
  const std::vector<int> blocks = domains_from_blocks(scenario);
  std::vector<Communicator> kept;
  std::vector<int> copies;
  // By a set's shape, where its communicators begin in `kept`.
  std::map<std::vector<int>, std::size_t> kept_at;
  for (const auto& [lowest, members] : sets_sharing_nodes(scenario.nodes, communicators)) {
    std::vector<int> shape;
    bool uses_fabric = false;
    for (const std::size_t member : members) {
      for (const GpuRef gpu : communicators[member]) {
        const int domain = domain_of(gpu.node, scenario, blocks) - domain_of(lowest, scenario, blocks);
        uses_fabric = uses_fabric || domain != 0;
        shape.insert(shape.end(), {gpu.node - lowest, domain, gpu.gpu});
      }
    }
    if (!scenario.faults.empty() || (uses_fabric && !fabric_never_blocks(scenario.fabric))) shape = {lowest};
    const auto [entry, is_new] = kept_at.try_emplace(std::move(shape), kept.size());
    for (std::size_t i = 0; i < members.size(); ++i) {
      if (is_new) kept.push_back(std::move(communicators[members[i]]));
      copies.resize(kept.size());
      ++copies[entry->second + i];
    }
  }
  communicators = std::move(kept);
  return copies;
}

void warn_of_straddling(const Scenario& scenario, const StepCalls& calls, Notes& notes) {
  const int domain = ranks_per_domain(scenario);
  const std::vector<int> blocks = domains_from_blocks(scenario);
  const auto domain_of_rank = [&](Rank rank) {
    return domain_of(rank / scenario.job.ranks_per_node(), scenario, blocks);
  };
  for (std::size_t index = 0; domain > 0 && index < calls.groups.size(); ++index) {
    const RankGroup& group = calls.groups[index];
    const auto op = std::ranges::find(calls.ops, index, &StepCalls::Op::group);
    // Single sends and remainders have no layout to change.
    if (op == calls.ops.end() || !op->senders.empty() || group.is_remainder) continue;
    const auto straddling = std::ranges::count_if(group.communicators, [&](const std::vector<Rank>& ranks) {
      return std::ranges::count(ranks, domain_of_rank(ranks.front()), domain_of_rank) < std::ssize(ranks);
    });
    // Other groups that are wider than a domain are meant to cross the network.
    const std::vector<Rank>& first = group.communicators.front();
    if (straddling == 0 || (first.back() - first.front() >= domain && fold_name(group.name) != "tp"))
      continue;
    notes.warn("group-straddles-domains",
               fmt::format("{} of the {} communicators of group {} straddle NVLink domains of {} GPUs, and "
                           "the step waits for them to cross the network; to avoid it, {}",
                           straddling, group.communicators.size(), group.name, domain,
                           layouts_inside_domains(scenario, group, domain, !blocks.empty())));
  }
}

}  // namespace collsim::detail
