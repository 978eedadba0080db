#include "transport/expert_loads.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <unordered_map>

#include "core/error.hpp"
#include "core/hash.hpp"
#include "core/parallel.hpp"
#include "planner/nearest_ports.hpp"
#include "transport/router.hpp"

namespace collsim::detail {
namespace {

/// Under ECMP each connection is routed by itself. These are all pairs of 16,384 GPUs.
constexpr double kMostRoutedPairs = 16384.0 * 16384;
/// More queue pairs spread no better.
constexpr double kEnoughHashedPaths = 2e6;
constexpr double kMostListedPaths = 2e5;

using CopiesByLink = std::unordered_map<sim::LinkId, double>;

/// A rank's port in an exchange. What it sends to another is the product of their weights.
struct ExchangeEnd {
  PortRef port;
  int gpu = 0;
  int domain = 0;
  double weight = 0;
};

/// The ends on one side of an exchange, in groups that the fabric routes alike.
struct ExchangeSide {
  struct Alike {
    const ExchangeEnd* first = nullptr;
    double weight = 0;
    std::map<int, double> by_domain;
  };
  std::vector<Alike> groups;
  /// By domain, the groups that have ends there.
  std::unordered_map<int, std::vector<std::size_t>> groups_of_domain;
};

class ExpertLoader {
 public:
  ExpertLoader(const ClusterLinks& cluster_links, const FabricSpec& spec, const Plan& plan,
               ExpertLoadRequest request)
      : cluster_links_(cluster_links),
        fabric_(cluster_links.fabric()),
        spec_(spec),
        plan_(plan),
        request_(request),
        hashes_(fabric_.hashes() && fabric_.link_count() > 0) {}

  ExpertLoads run(const ExpertTraffic& traffic) && {
    add_stores(traffic);
    if (!traffic.exchanges.empty()) add_exchanges(traffic.exchanges);
    loads_.stores = in_order(stores_);
    loads_.network = in_order(network_);
    for (const auto& [hop, feed] : feeds_) loads_.feeds.push_back(feed);
    return std::move(loads_);
  }

 private:
  static std::vector<sim::LinkUse> in_order(const CopiesByLink& copies) {
    std::vector<sim::LinkUse> uses;
    for (const auto& [link, weight] : copies) {
      if (weight > 0) uses.push_back({link, static_cast<float>(weight)});
    }
    std::ranges::sort(uses, {}, &sim::LinkUse::link);
    return uses;
  }

  static void add_way(const std::vector<sim::LinkUse>& way, double copies, CopiesByLink& sum) {
    for (const sim::LinkUse use : way) sum[use.link] += copies * use.weight;
  }

  [[nodiscard]] bool goes_back() const { return request_.collective == Collective::Combine; }

  void add_stores(const ExpertTraffic& traffic) {
    Router router(cluster_links_, plan_);
    for (const auto& [ranks] : plan_.domains) {
      throw_if_stopped();
      for (const Rank entry : ranks) {
        for (const Rank holder : ranks) {
          if (entry == holder) continue;
          const StreamRoute& route = goes_back() ? router.route(holder, entry) : router.route(entry, holder);
          const double copies = traffic.hands_out_for[entry] * traffic.to_rank[holder];
          add_way(route.block.links, copies, stores_);
          add_way(route.wire.links, copies, network_);
        }
      }
    }
  }

  /// A GPU with several ports uses them equally. Each lane joins the same one of every GPU.
  void add_exchanges(const std::vector<Exchange>& exchanges) {
    constexpr std::size_t kMostLanes = 12;
    const std::vector<std::vector<int>> ports = nearest_ports(plan_);
    std::size_t lanes = 1;
    for (const std::vector<int>& own : ports)
      lanes = std::min(std::lcm(lanes, own.size()), std::max({lanes, own.size(), kMostLanes}));
    double pairs = 0;
    for (const Exchange& exchange : exchanges)
      pairs += static_cast<double>(exchange.senders.size() * exchange.receivers.size() * lanes);
    choose_paths(pairs);

    on_cables_.resize(fabric_.link_count());
    for (const Exchange& exchange : exchanges) {
      for (std::size_t lane = 0; lane < lanes; ++lane) {
        const auto end_of = [&](Rank rank, double weight) {
          const GpuRef gpu = plan_.ranks[rank];
          return ExchangeEnd{{gpu.node, ports[rank][lane % ports[rank].size()]},
                             gpu.gpu,
                             plan_.domain_of_rank[rank],
                             weight};
        };
        std::vector<ExchangeEnd> from;
        std::vector<ExchangeEnd> to;
        for (const Rank rank : exchange.senders) from.push_back(end_of(rank, 1 / static_cast<double>(lanes)));
        for (const auto [rank, copies] : exchange.receivers) to.push_back(end_of(rank, copies));
        if (goes_back()) std::swap(from, to);
        add_nics(from, to, true);
        add_nics(to, from, false);
        add_cables(from, to);
      }
    }
    for (int link = 0; link < std::ssize(on_cables_); ++link) {
      if (on_cables_[link] > 0) network_[cluster_links_.fabric_link(link)] += on_cables_[link];
    }
  }

  void choose_paths(double pairs) {
    if ((hashes_ || request_.with_feeds) && pairs > kMostRoutedPairs) {
      throw Error(
          fmt::format("{} makes {:.3g} connections, and at most {:.3g} can be routed one by one, as {} "
                      "needs; use fewer nodes",
                      name_of(request_.collective), pairs, kMostRoutedPairs,
                      hashes_ ? "ECMP" : "a fabric without congestion control"));
    }
    if (!hashes_) return;
    paths_ = static_cast<int>(std::clamp<double>(kEnoughHashedPaths / pairs, 1, request_.queue_pairs));
    lists_paths_ = pairs * paths_ <= kMostListedPaths;
  }

  /// Between a GPU's memory and its port. Without GPUDirect RDMA the NIC works on host memory.
  void append_nic_way(const ExchangeEnd& end, bool sending, std::vector<sim::LinkUse>& links) {
    const auto [node, port] = end.port;
    const auto [known, is_new] = nic_ways_.try_emplace(
        pack(cluster_links_.node_class(node) * 2 + (sending ? 1 : 0), end.gpu << 16 | port));
    if (is_new) {
      const NodeLinks& own = cluster_links_.node(node);
      const bool gdr = has_gpudirect(own.graph(), end.gpu, port);
      if (sending && !gdr) known->second = own.store_to_host(end.gpu, end.gpu).links;
      const Segment way = sending ? own.to_network(end.gpu, port, gdr)
                                  : own.from_network(end.gpu, port, gdr, Protocol::Simple);
      known->second.insert(known->second.end(), way.links.begin(), way.links.end());
    }
    for (const sim::LinkUse use : known->second)
      links.push_back({cluster_links_.first_link(node) + use.link, use.weight});
  }

  void add_nics(const std::vector<ExchangeEnd>& ends, const std::vector<ExchangeEnd>& peers, bool sending) {
    double all = 0;
    std::unordered_map<int, double> in_domain;
    for (const ExchangeEnd& peer : peers) {
      all += peer.weight;
      in_domain[peer.domain] += peer.weight;
    }
    for (const ExchangeEnd& end : ends) {
      way_.clear();
      append_nic_way(end, sending, way_);
      add_way(way_, end.weight * (all - in_domain[end.domain]), network_);
    }
  }

  [[nodiscard]] ExchangeSide side_of(const std::vector<ExchangeEnd>& ends, bool by_leaf) const {
    // Ports of one leaf can differ in their further planes.
    const bool by_rail_too = spec_.planes > 1 || spec_.graph;
    ExchangeSide side;
    std::unordered_map<std::uint64_t, std::size_t> group_of;
    for (const ExchangeEnd& end : ends) {
      const std::uint64_t key =
          by_leaf ? pack(fabric_.leaf(end.port), by_rail_too ? end.port.number : 0) : side.groups.size();
      const std::size_t index = group_of.try_emplace(key, side.groups.size()).first->second;
      if (index == side.groups.size()) side.groups.push_back({.first = &end});
      ExchangeSide::Alike& group = side.groups[index];
      group.weight += end.weight;
      if (!group.by_domain.contains(end.domain)) side.groups_of_domain[end.domain].push_back(index);
      group.by_domain[end.domain] += end.weight;
    }
    return side;
  }

  /// A path depends on its two leaves; under static routing also on its destination, and under ECMP on all.
  void add_cables(const std::vector<ExchangeEnd>& from, const std::vector<ExchangeEnd>& to) {
    constexpr double kRounding = 1e-9;
    const bool by_source_leaf = !hashes_ && !request_.with_feeds;
    const ExchangeSide sources = side_of(from, by_source_leaf);
    ExchangeSide targets = side_of(to, by_source_leaf && (spec_.spreads() || fabric_.link_count() == 0));
    std::vector<double> stays_inside(targets.groups.size());
    for (const ExchangeSide::Alike& source : sources.groups) {
      throw_if_stopped();
      for (const auto& [domain, weight] : source.by_domain) {
        for (const std::size_t index : targets.groups_of_domain[domain])
          stays_inside[index] += weight * targets.groups[index].by_domain.at(domain);
      }
      for (std::size_t index = 0; index < targets.groups.size(); ++index) {
        const ExchangeSide::Alike& target = targets.groups[index];
        const double all = source.weight * target.weight;
        const double copies = all - std::exchange(stays_inside[index], 0);
        if (copies <= all * kRounding) continue;
        add_paths(*source.first, *target.first, copies);
        if (&source == &sources.groups.front())
          loads_.switches =
              std::max(loads_.switches, fabric_.switches_between(source.first->port, target.first->port));
      }
    }
  }

  void add_paths(const ExchangeEnd& from, const ExchangeEnd& to, double copies) {
    const double each = copies / paths_;
    for (int queue_pair = 0; queue_pair < paths_; ++queue_pair) {
      cables_.clear();
      fabric_.add_path(from.port, to.port, hash_with(pack(from.gpu, to.gpu), queue_pair), cables_);
      for (const FabricUse use : cables_) on_cables_[use.link] += each * use.share;
      if (lists_paths_ && !cables_.empty())
        loads_.hashed.push_back({from.port, to.port, static_cast<float>(each)});
      if (request_.with_feeds) add_feeds(from, to, each);
    }
  }

  void add_feeds(const ExchangeEnd& from, const ExchangeEnd& to, double copies) {
    way_.clear();
    append_nic_way(from, true, way_);
    for (const FabricUse use : cables_) way_.push_back({cluster_links_.fabric_link(use.link), use.share});
    append_nic_way(to, false, way_);
    hops_.clear();
    cluster_links_.add_feeds(way_, hops_);
    for (const sim::Feed& hop : hops_) {
      sim::Feed& sum =
          feeds_.try_emplace(pack(hop.to, hop.from), sim::Feed{hop.to, hop.from, 0}).first->second;
      sum.weight += hop.weight * static_cast<float>(copies);
      sum.outruns = sum.outruns || hop.outruns;
    }
  }

  const ClusterLinks& cluster_links_;
  const Fabric& fabric_;
  const FabricSpec& spec_;
  const Plan& plan_;
  ExpertLoadRequest request_;
  bool hashes_;
  /// Per pair of ports.
  int paths_ = 1;
  bool lists_paths_ = false;
  ExpertLoads loads_;
  CopiesByLink stores_;
  CopiesByLink network_;
  /// By link of the fabric.
  std::vector<double> on_cables_;
  std::map<std::uint64_t, sim::Feed> feeds_;
  std::unordered_map<std::uint64_t, std::vector<sim::LinkUse>> nic_ways_;
  std::vector<sim::LinkUse> way_;
  std::vector<FabricUse> cables_;
  std::vector<sim::Feed> hops_;
};

}  // namespace

ExpertLoads expert_loads(const ClusterLinks& cluster_links, const FabricSpec& fabric, const Plan& plan,
                         const ExpertTraffic& traffic, ExpertLoadRequest request) {
  return ExpertLoader(cluster_links, fabric, plan, request).run(traffic);
}

}  // namespace collsim::detail
