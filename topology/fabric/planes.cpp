#include "topology/fabric/planes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "core/error.hpp"
#include "spec/port_matching.hpp"
#include "topology/fabric/fat_tree.hpp"

namespace collsim::detail {
namespace {

class FatTreePlanes final : public Fabric {
 public:
  explicit FatTreePlanes(const Scenario& scenario)
      : Fabric(port_rates(net_ports(scenario.node))), planes_of_rail_(rails()) {
    FabricSpec fabric = scenario.fabric;
    fabric.radix = radix_of(fabric, scenario.node);
    std::vector<PortRates> planes = ports_by_plane(scenario.node, fabric.planes);
    for (const NetPort& port : net_ports(scenario.node)) {
      unsigned& mask = planes_of_rail_[rail(port.number)];
      for (int plane = 0; plane < fabric.planes; ++plane) mask |= planes[plane].count(port.number) << plane;
      // A management interface, which NCCL uses if it falls back to sockets.
      if (mask == 0) planes.front()[port.number] = port.speed;
      mask = std::max(mask, 1U);
    }
    for (const PortRates& ports : planes) {
      first_links_.push_back(first_links_.back() +
                             trees_.emplace_back(fabric, scenario.nodes, ports).link_count());
    }
  }

  [[nodiscard]] int leaf(PortRef port) const override {
    const int plane = std::countr_zero(planes_of(port));
    return trees_[plane].leaf(port) * static_cast<int>(trees_.size()) + plane;
  }
  [[nodiscard]] std::string leaf_name(int leaf) const override {
    const auto planes = static_cast<int>(trees_.size());
    return fmt::format("{} in plane {}", trees_[leaf % planes].leaf_name(leaf / planes), leaf % planes);
  }
  [[nodiscard]] int meeting_level(PortRef a, PortRef b) const override {
    return trees_[std::countr_zero(shared_planes(a, b))].meeting_level(a, b);
  }
  [[nodiscard]] bool hashes() const override { return trees_.front().hashes(); }

  void add_path(PortRef from, PortRef to, std::uint64_t queue_pair,
                std::vector<FabricUse>& links) const override {
    on_each(shared_planes(from, to), links,
            [&](int plane) { trees_[plane].add_path(from, to, queue_pair + plane, links); });
  }

  int add_aggregation_tree(std::span<const PortRef> members, std::vector<FabricUse>& links) const override {
    unsigned planes = planes_of(members.front());
    for (const PortRef member : members) planes &= shared_planes(members.front(), member);
    int height = 1;
    on_each(planes, links, [&](int plane) { height = trees_[plane].add_aggregation_tree(members, links); });
    return height;
  }

  [[nodiscard]] int link_count() const override { return first_links_.back(); }
  [[nodiscard]] Bandwidth line_rate(int link) const override {
    const int plane = plane_of_link(link);
    return trees_[plane].line_rate(link - first_links_[plane]);
  }
  [[nodiscard]] std::string link_name(int link) const override {
    const int plane = plane_of_link(link);
    return fmt::format("{} in plane {}", trees_[plane].link_name(link - first_links_[plane]), plane);
  }
  [[nodiscard]] LinkEnds ends(int link) const override {
    const int plane = plane_of_link(link);
    const auto [from, to] = trees_[plane].ends(link - first_links_[plane]);
    const auto planes = static_cast<int>(trees_.size());
    return {from * planes + plane, to * planes + plane};
  }
  [[nodiscard]] std::string describe() const override {
    return trees_.front().describe() + planes_text(static_cast<int>(trees_.size()));
  }

 private:
  [[nodiscard]] unsigned planes_of(PortRef port) const { return planes_of_rail_[rail(port.number)]; }

  [[nodiscard]] unsigned shared_planes(PortRef a, PortRef b) const {
    const unsigned planes = planes_of(a) & planes_of(b);
    if (planes == 0) {
      fail_to_connect(fmt::format("nic{} of node {}", a.number, a.node),
                      fmt::format("nic{} of node {}", b.number, b.node));
    }
    return planes;
  }

  [[nodiscard]] int plane_of_link(int link) const {
    return static_cast<int>(std::ranges::upper_bound(first_links_, link) - first_links_.begin()) - 1;
  }

  /// Gives each plane an equal share of the links that `add` appends for it.
  template <typename Add>
  void on_each(unsigned planes, std::vector<FabricUse>& links, const Add& add) const {
    const auto count = static_cast<float>(std::popcount(planes));
    for (; planes != 0; planes &= planes - 1) {
      const int plane = std::countr_zero(planes);
      const std::size_t first = links.size();
      add(plane);
      for (FabricUse& use : std::span(links).subspan(first))
        use = {use.link + first_links_[plane], use.share / count};
    }
  }

  /// A bit per plane.
  std::vector<unsigned> planes_of_rail_;
  std::vector<FatTree> trees_;
  std::vector<int> first_links_ = {0};
};

}  // namespace

std::vector<PortRates> ports_by_plane(const NodeSpec& node, int planes) {
  const PortRates cabled = port_rates(fabric_ports(node));
  std::vector<PortRates> by_plane(planes);
  for_each_item(node, [&](const Item& card) {
    const auto count = static_cast<int>(card.ports.size());
    const int parts = count % planes == 0 ? 1 : planes;
    for (int cable = 0; cable < count * parts; ++cable) {
      const NetPort& port = card.ports[cable / parts];
      if (cabled.contains(port.number)) by_plane[cable % planes][port.number] = port.speed / parts;
    }
  });
  return by_plane;
}

int radix_of(const FabricSpec& fabric, const NodeSpec& node) {
  return fabric.radix.value_or(usual_radix(fabric, port_rates(fabric_ports(node))));
}

std::string planes_text(int planes) {
  return planes > 1 ? fmt::format(", in each of {} planes", planes) : "";
}

std::shared_ptr<const Fabric> fat_tree_planes(const Scenario& scenario) {
  return std::make_shared<FatTreePlanes>(scenario);
}

void fail_to_connect(const std::string& from, const std::string& to) {
  throw Error(fmt::format(
      "NCCL connects {} to {}, but no path through the fabric joins them; where rails or planes are apart, "
      "NCCL_CROSS_NIC=0 keeps rings and trees on one, and NCCL_IB_HCA leaves a broken one out",
      from, to));
}

}  // namespace collsim::detail
