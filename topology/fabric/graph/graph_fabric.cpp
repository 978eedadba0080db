#include "topology/fabric/graph/graph_fabric.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.hpp"
#include "core/hash.hpp"
#include "core/text.hpp"
#include "spec/limits.hpp"
#include "topology/fabric/graph/bundles.hpp"
#include "topology/fabric/graph/detours.hpp"
#include "topology/fabric/graph/switch_paths.hpp"
#include "topology/fabric/planes.hpp"

namespace collsim::detail {
namespace {

/// A dragonfly's adaptive routing also takes longer paths, so any cable out of a switch or a group will do.
/// That makes a tree, with a hub for each group and one above the groups that are joined. DetourLinks adds
/// what the longer paths cost.
void pool_dragonfly(const std::vector<int>& groups, SwitchNetwork& network) {
  const BundleGraph cables(groups.size(), network.trunks);
  const std::vector<int> islands = cables.islands();
  network.trunks.clear();
  std::map<std::pair<int, int>, int> hubs;
  const auto hub = [&](int member, int level, const std::string& name) {
    const auto [known, is_new] =
        hubs.try_emplace({islands[member], level == 1 ? groups[member] : -1}, network.names.size());
    if (is_new) {
      network.names.push_back(name);
      network.levels.push_back(level);
      network.job_rates.emplace_back();
    }
    return SwitchGraph::SwitchPort{known->second};
  };
  for (const Bundle& bundle : cables.all()) {
    const std::string& name = network.names[bundle.from];
    const auto group = hub(bundle.from, 1, name.substr(0, name.rfind('/')));
    network.trunks.push_back({{bundle.from}, group, bundle.rate});
    if (groups[bundle.from] != groups[bundle.to])
      network.trunks.push_back({group, hub(bundle.from, 2, "the other groups"), bundle.rate});
  }
}

class GraphFabric final : public Fabric {
 public:
  GraphFabric(const FabricSpec& fabric, const Cabling& cabling, SwitchNetwork network, JobPorts ports)
      : Fabric(ports.rates),
        routing_(fabric.routing),
        seed_(fabric.seed),
        pooled_(routing_ == FabricSpec::Routing::Adaptive && !cabling.groups.empty()),
        hosts_(cabling.hosts),
        switch_names_(network.names),
        description_(cabling.description),
        lanes_(std::move(ports.lanes)) {
    int leaves = 0;
    for (const int level : network.levels) leaf_numbers_.push_back(level == 0 ? leaves++ : 0);
    if (pooled_) {
      detours_ = DetourLinks(network, cabling.groups);
      pool_dragonfly(cabling.groups, network);
    }
    paths_ = fabric.spreads() ? spread_paths(network, fabric) : single_paths(std::move(network));
  }

  [[nodiscard]] const SwitchPaths& paths() const { return *paths_; }

  [[nodiscard]] int leaf(PortRef port) const override {
    return lanes(port).empty() ? -1 : lanes(port).front().leaf;
  }
  [[nodiscard]] std::string leaf_name(int leaf) const override { return switch_names_[leaf]; }
  [[nodiscard]] int meeting_level(PortRef a, PortRef b) const override {
    return switches_between(a, b) / 2 + 1;
  }
  [[nodiscard]] int switches_between(PortRef a, PortRef b) const override {
    for (const Lane& near : lanes(a)) {
      const Lane* far = lane_to(near, b);
      if (far == nullptr) continue;
      const int cables = *paths_->cables_between(near.leaf, far->leaf);
      // Up to a hub and down again stands for one cable, and over the top for three.
      return pooled_ ? std::max(cables, 1) + detours_.extra_switches(near.leaf, far->leaf) : cables + 1;
    }
    fail_to_connect(label(a), label(b));
  }
  [[nodiscard]] bool hashes() const override { return routing_ == FabricSpec::Routing::Ecmp; }

  void add_path(PortRef from, PortRef to, std::uint64_t queue_pair,
                std::vector<FabricUse>& links) const override {
    add_lanes(from, to, queue_pair, false, links);
  }
  void add_queued_path(PortRef from, PortRef to, std::uint64_t queue_pair,
                       std::vector<FabricUse>& links) const override {
    add_lanes(from, to, queue_pair, true, links);
  }

  int add_aggregation_tree(std::span<const PortRef> members, std::vector<FabricUse>& links) const override {
    std::vector<std::vector<int>> trees;
    PortRef apart = members.back();
    for (const Lane& first : lanes(members.front())) {
      const auto missed =
          std::ranges::find_if(members, [&](PortRef member) { return lane_to(first, member) == nullptr; });
      if (missed != members.end()) {
        apart = *missed;
        continue;
      }
      std::vector<int>& leaves = trees.emplace_back();
      for (const PortRef member : members) leaves.push_back(lane_to(first, member)->leaf);
      std::ranges::sort(leaves);
      leaves.erase(std::unique(leaves.begin(), leaves.end()), leaves.end());
    }
    if (trees.empty()) fail_to_connect(label(members.front()), label(apart));
    int height = 1;
    for (const std::vector<int>& leaves : trees) {
      const float share = 1 / static_cast<float>(trees.size());
      height = std::max(height, paths_->add_tree(leaves, rail(members.front().number), share, links));
    }
    return height;
  }

  [[nodiscard]] int link_count() const override { return paths_->link_count() + detours_.count(); }
  [[nodiscard]] Bandwidth line_rate(int link) const override {
    const int bound = link - paths_->link_count();
    return bound < 0 ? paths_->line_rate(link) : detours_.line_rate(bound);
  }
  [[nodiscard]] std::string link_name(int link) const override {
    const int bound = link - paths_->link_count();
    return bound < 0 ? paths_->link_name(link) : detours_.link_name(bound);
  }
  [[nodiscard]] LinkEnds ends(int link) const override {
    return link < paths_->link_count() ? paths_->ends(link) : LinkEnds();
  }
  [[nodiscard]] std::string describe() const override { return description_; }

 private:
  void add_lanes(PortRef from, PortRef to, std::uint64_t queue_pair, bool evenly,
                 std::vector<FabricUse>& links) const {
    const auto usable =
        std::ranges::count_if(lanes(from), [&](const Lane& near) { return lane_to(near, to) != nullptr; });
    if (usable == 0) fail_to_connect(label(from), label(to));
    for (const Lane& near : lanes(from)) {
      const Lane* far = lane_to(near, to);
      if (far == nullptr || far->leaf == near.leaf) continue;
      PathChoice choice{static_cast<std::uint64_t>(far->place),
                        static_cast<std::uint64_t>(leaf_numbers_[far->leaf])};
      if (hashes()) {
        const std::uint64_t hash =
            hash_of({seed_, pack(from.node, from.number), pack(to.node, to.number), queue_pair++});
        choice = {hash, hash >> 32};
      }
      choice.evenly = evenly;
      const float share = 1 / static_cast<float>(usable);
      paths_->add_path(near.leaf, far->leaf, choice, share, links);
      for (const int bound : detours_.between(near.leaf, far->leaf))
        links.push_back({paths_->link_count() + bound, share});
    }
  }

  /// A management interface has no cable in the graph, and goes the way of the node's first NIC.
  [[nodiscard]] const std::vector<Lane>& lanes(PortRef port) const {
    const auto& of_node = lanes_[port.node];
    const std::vector<Lane>& own = of_node[rail(port.number)];
    if (!own.empty()) return own;
    const auto other = std::ranges::find_if(of_node, [](const auto& each) { return !each.empty(); });
    return other == of_node.end() ? own : *other;
  }

  /// The nearest of the port's lanes; null if none can be reached.
  [[nodiscard]] const Lane* lane_to(const Lane& from, PortRef port) const {
    const Lane* nearest = nullptr;
    int fewest = 0;
    for (const Lane& lane : lanes(port)) {
      const auto cables = paths_->cables_between(from.leaf, lane.leaf);
      if (!cables || (nearest != nullptr && *cables >= fewest)) continue;
      nearest = &lane;
      fewest = *cables;
    }
    return nearest;
  }

  [[nodiscard]] std::string label(PortRef port) const {
    return fmt::format("nic{} of {}", port.number, quote(hosts_[port.node]));
  }

  FabricSpec::Routing routing_;
  std::uint64_t seed_;
  bool pooled_;
  std::vector<std::string> hosts_;
  std::vector<std::string> switch_names_;
  std::string description_;
  std::vector<std::vector<std::vector<Lane>>> lanes_;
  /// Per switch, its place among the leaves.
  std::vector<int> leaf_numbers_;
  std::unique_ptr<const SwitchPaths> paths_;
  /// Its links come after those of `paths_`.
  DetourLinks detours_;
};

}  // namespace

std::shared_ptr<const Fabric> graph_fabric(const FabricSpec& fabric, const Cabling& cabling,
                                           std::vector<SwitchGraph::Trunk> trunks, JobPorts ports,
                                           Notes& notes) {
  const std::vector<std::string>& names = cabling.graph->switches;
  if (names.size() > kMaxSwitches) {
    throw Error(
        fmt::format("the fabric has {} switches; a dragonfly, Slurm's tree or a fabric with a faulty "
                    "switch may have {} (the limit)",
                    names.size(), kMaxSwitches));
  }
  SwitchNetwork network{names, std::move(trunks), cabling.levels, std::vector<Bandwidth>(names.size())};
  for (const auto& node : ports.lanes) {
    for (const auto& nic : node) {
      for (const Lane& lane : nic) network.job_rates[lane.leaf] += lane.rate;
    }
  }
  auto built = std::make_shared<GraphFabric>(fabric, cabling, std::move(network), std::move(ports));
  if (const auto ends = built->paths().detour()) {
    notes.warn(
        "no-up-down-path",
        fmt::format("no up-and-down path joins {} and {}; such switches take the shortest paths of any "
                    "shape, which a subnet manager's fat-tree routing would refuse",
                    quote(names[ends->first]), quote(names[ends->second])));
  }
  return built;
}

}  // namespace collsim::detail
