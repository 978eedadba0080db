#include "topology/fabric/fat_tree.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/hash.hpp"
#include "topology/fabric/cabling.hpp"

namespace collsim::detail {

int usual_radix(const FabricSpec& fabric, const PortRates& ports) {
  const bool up_to_hdr =
      std::ranges::all_of(ports, [](const auto& port) { return port.second.gbits() <= 200; });
  const bool is_tree = fabric.layout != FabricSpec::Layout::Dragonfly;
  return fabric.kind == FabricSpec::Kind::InfiniBand && is_tree && up_to_hdr ? 40 : 64;
}

FatTree::FatTree(const FabricSpec& fabric, int nodes, const PortRates& ports)
    : Fabric(ports),
      layout_(fabric.layout),
      routing_(fabric.routing),
      spreads_(fabric.spreads()),
      seed_(fabric.seed),
      oversubscription_(fabric.oversubscription) {
  if (rail_rates().empty()) return;
  radix_ = fabric.radix.value_or(usual_radix(fabric, ports));
  const int ports_per_node = by_rail() ? 1 : rails();
  const bool one_switch = !by_rail() && nodes * rails() <= radix_ && oversubscription_ == 1;
  nodes_per_leaf_ =
      fabric.nodes_per_leaf.value_or(one_switch ? nodes : std::max(1, radix_ / 2 / ports_per_node));
  leaves_ = static_cast<int>(divide_up(nodes, nodes_per_leaf_)) * (by_rail() ? rails() : 1);
  leaves_per_pod_ = leaves_ <= radix_ ? leaves_ : std::max(1, radix_ / 2);
  pods_ = static_cast<int>(divide_up(leaves_, leaves_per_pod_));
  if (leaves_ == 1) return;
  if (spreads_) {
    uplinks_ = oversubscription_ > 1 || !fabric.congestion_control ? 1 : 0;
    core_links_ = pods_ > 1 && !fabric.congestion_control ? 1 : 0;
  } else {
    core_links_ = pods_ > 1 ? leaves_per_pod_ : 0;
    uplinks_ =
        std::max(1, static_cast<int>(std::lround(nodes_per_leaf_ * ports_per_node / oversubscription_)));
  }
}

int FatTree::leaf(PortRef port) const {
  const int block = port.node / nodes_per_leaf_;
  return by_rail() ? block * rails() + rail(port.number) : block;
}

int FatTree::meeting_level(PortRef a, PortRef b) const {
  if (leaf(a) == leaf(b)) return 1;
  return pod(leaf(a)) == pod(leaf(b)) ? 2 : 3;
}

std::string FatTree::leaf_name(int leaf) const {
  return by_rail() ? fmt::format("leaf {} (rail {})", leaf, leaf % rails()) : fmt::format("leaf {}", leaf);
}

void FatTree::add_path(PortRef from, PortRef to, std::uint64_t queue_pair,
                       std::vector<FabricUse>& links) const {
  const int source = leaf(from);
  const int target = leaf(to);
  if (source == target || uplinks_ == 0) return;
  // Static routing goes by the destination alone: its place on its leaf picks the spine, and its leaf the
  // core.
  std::uint64_t spine =
      by_rail() ? to.node % nodes_per_leaf_ : to.node % nodes_per_leaf_ * rails() + rail(to.number);
  std::uint64_t core = target;
  if (hashes()) {
    spine = hash_of({seed_, pack(from.node, from.number), pack(to.node, to.number), queue_pair});
    core = spine >> 32;
  }
  const auto uplink = static_cast<int>(spine % uplinks_);
  links.push_back({leaf_link(source, uplink)});
  if (core_link_count() > 0 && pod(source) != pod(target)) {
    const auto core_link = [&](int pod) {
      return leaf_link_count() +
             2 * ((pod * uplinks_ + uplink) * core_links_ + static_cast<int>(core % core_links_));
    };
    links.push_back({core_link(pod(source))});
    links.push_back({core_link(pod(target)) + 1});
  }
  links.push_back({leaf_link(target, uplink) + 1});
}

Fabric::Repeats FatTree::repeats() const {
  if (uplinks_ == 0) return {1, true};
  return {nodes_per_leaf_, spreads_};
}

int FatTree::add_aggregation_tree(std::span<const PortRef> members, std::vector<FabricUse>& links) const {
  int height = 1;
  for (const PortRef member : members) height = std::max(height, meeting_level(members.front(), member));
  for (std::size_t i = 0; i < members.size() && height > 1 && uplinks_ > 0; ++i) {
    if (i > 0 && leaf(members[i]) == leaf(members[i - 1])) continue;
    const int up = leaf_link(leaf(members[i]), rail(members[i].number) % uplinks_);
    links.insert(links.end(), {{up}, {up + 1}});
  }
  return height;
}

Bandwidth FatTree::downlink_rate(int leaf) const {
  const Bandwidth per_node = by_rail()
                                 ? rail_rates()[leaf % rails()]
                                 : std::accumulate(rail_rates().begin(), rail_rates().end(), Bandwidth());
  return per_node * nodes_per_leaf_;
}

Bandwidth FatTree::line_rate(int link) const {
  const bool in_core = link >= leaf_link_count();
  Bandwidth below = downlink_rate(in_core ? 0 : link / 2 / uplinks_);
  for (int leaf = 1; in_core && by_rail() && leaf < rails(); ++leaf)
    below = std::max(below, downlink_rate(leaf));
  return below / oversubscription_ / uplinks_ * (in_core && spreads_ ? leaves_per_pod_ : 1);
}

std::string FatTree::link_name(int link) const {
  if (link >= leaf_link_count()) {
    return fmt::format("{} of pod {}", spreads_ ? "core links" : "a core link",
                       (link - leaf_link_count()) / 2 / uplinks_ / core_links_);
  }
  const std::string place = leaf_name(link / 2 / uplinks_);
  if (spreads_) return "spine uplinks of " + place;
  return fmt::format("spine uplink {} of {}", link / 2 % uplinks_, place);
}

/// After the leaves come the spines of each pod, and then the cores above each place in a pod.
LinkEnds FatTree::ends(int link) const {
  LinkEnds up;
  if (link < leaf_link_count()) {
    const int leaf = link / 2 / uplinks_;
    up = {leaf, leaves_ + pod(leaf) * uplinks_ + link / 2 % uplinks_};
  } else {
    const int spine = (link - leaf_link_count()) / 2 / core_links_;
    up = {leaves_ + spine, leaves_ + pods_ * uplinks_ + spine % uplinks_};
  }
  return link % 2 == 0 ? up : LinkEnds{up.to, up.from};
}

std::string FatTree::describe() const {
  if (levels() == 1) return "the fabric is one switch";
  return fmt::format(
      "the fabric is a {}-level {} fat tree of {}-port switches: {} nodes per leaf, {:g}:1, {} routing",
      levels(), by_rail() ? "rail-optimised" : "top-of-rack", radix_, nodes_per_leaf_, oversubscription_,
      routing_name(routing_));
}

}  // namespace collsim::detail
