#include "transport/cluster_links.hpp"

#include <algorithm>

#include "models/infiniband/nic.hpp"

namespace collsim::detail {

ClusterLinks::ClusterLinks(const Cluster& cluster, const Parameters& parameters, FabricSpec::Kind network)
    : parameters_(parameters),
      network_(network),
      fabric_(make_fabric(cluster)),
      node_classes_(cluster.wired_class) {
  for (const NodeGraph& graph : cluster.wired) {
    const NodeLinks& node = classes_.emplace_back(graph, parameters, network);
    links_per_node_ = std::max(links_per_node_, static_cast<sim::LinkId>(node.links().size()));
  }
  const NicModel nic(parameters, network);
  fabric_capacities_.reserve(fabric_->link_count());
  for (int link = 0; link < fabric_->link_count(); ++link)
    fabric_capacities_.push_back(nic.payload_rate(fabric_->line_rate(link)));
  if (cluster.fabric.sharp) tree_capacities_ = sharp_trees().capacities_per_node(parameters);
  if (!cluster.fabric.congestion_control && network != FabricSpec::Kind::Tcp)
    pause_buffer_ = nic.pause_buffer();
}

const LinkInfo* ClusterLinks::in_node(sim::LinkId link) const {
  if (link >= fabric_link(0)) return nullptr;
  return &node(static_cast<int>(link / links_per_node_)).links()[link % links_per_node_];
}

Bandwidth ClusterLinks::capacity(sim::LinkId link) const {
  if (const LinkInfo* own = in_node(link)) return own->capacity;
  const std::size_t index = link - fabric_link(0);
  if (index < fabric_capacities_.size()) return fabric_capacities_[index];
  return tree_capacities_[(index - fabric_capacities_.size()) % tree_capacities_.size()];
}

LinkInfo ClusterLinks::info(sim::LinkId link) const {
  if (const LinkInfo* own = in_node(link)) {
    LinkInfo info = *own;
    info.node = static_cast<int>(link / links_per_node_);
    return info;
  }
  const auto index = static_cast<int>(link - fabric_link(0));
  LinkInfo info = index >= fabric_->link_count() ? sharp_trees().info(link)
                                                 : LinkInfo{.kind = ResourceKind::Fabric,
                                                            .where = fabric_->link_name(index),
                                                            .nominal = fabric_->line_rate(index),
                                                            .role = LinkRole::BetweenSwitches};
  info.capacity = capacity(link);
  return info;
}

void ClusterLinks::add_feeds(std::span<const sim::LinkUse> path, std::vector<sim::Feed>& feeds) const {
  const auto is_port = [&](const sim::LinkUse& use) {
    const LinkInfo* own = in_node(use.link);
    return own != nullptr && own->role == LinkRole::NicPort;
  };
  const auto ends = [&](const sim::LinkUse& use) {
    return fabric_->ends(static_cast<int>(use.link - fabric_link(0)));
  };
  const auto out = std::ranges::find_if(path, is_port);
  const auto in = std::find_if(out + 1, path.end(), is_port);
  Bandwidth sent = Bandwidth::unlimited();
  for (auto own = path.begin(); own <= out; ++own) sent = std::min(sent, capacity(own->link) / own->weight);
  const auto add = [&](const sim::LinkUse& from, const sim::LinkUse& to) {
    feeds.push_back({.to = to.link,
                     .from = from.link,
                     .weight = std::min(from.weight, to.weight),
                     .outruns = sent * to.weight > capacity(to.link) * 1.001});
  };
  if (in == out + 1) add(*out, *in);
  for (auto cable = out + 1; cable != in; ++cable) {
    const LinkEnds own = ends(*cable);
    bool first = true;
    bool last = true;
    for (auto other = out + 1; other != in; ++other) {
      const LinkEnds others = ends(*other);
      if (others.to == own.from) add(*other, *cable);
      first = first && others.to != own.from;
      last = last && others.from != own.to;
    }
    if (first) add(*out, *cable);
    if (last) add(*cable, *in);
  }
  // A NIC that cannot get rid of its bytes pauses its port.
  for (auto inside = in + 1; inside != path.end(); ++inside) add(*in, *inside);
}

}  // namespace collsim::detail
