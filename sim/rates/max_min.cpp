#include "sim/rates/max_min.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <unordered_map>
#include <utility>

#include "core/hash.hpp"

namespace collsim::detail::sim {

namespace {

constexpr double kRounding = 1e-11;

}  // namespace

MaxMinRates::MaxMinRates(const FlowGraph& graph)
    : flows_(graph.flow_count()), solved_in_(graph.flow_count()) {
  const auto [kept, capacities, limits] = links_that_can_bind(graph);
  for (const double capacity : capacities) links_.push_back({.capacity = capacity});
  for (const FlowGroup& group : graph.groups()) {
    for (FlowId flow = group.first; flow < group.end; ++flow) {
      flows_[flow].limit = limits[flow];
      flows_[flow].first_link = static_cast<std::uint32_t>(flow_links_.size());
      for (const LinkUse& use : graph.links(flow)) {
        if (kept[use.link] == BindingLinks::kDropped) continue;
        flow_links_.push_back({.index = kept[use.link], .weight = double{use.weight} * group.copies});
        ++links_[kept[use.link]].end_sender;
      }
      flows_[flow].end_link = static_cast<std::uint32_t>(flow_links_.size());
    }
  }
  std::uint32_t total = 0;
  for (Link& link : links_) {
    link.first_sender = total;
    total += link.end_sender;
    link.end_sender = link.first_sender;
  }
  senders_.resize(total);
}

BindingLinks links_that_can_bind(const FlowGraph& graph) {
  struct Wanted {
    double demand = 0;
    std::uint64_t users = 0;
  };
  std::vector<Wanted> all(graph.capacities().size());
  BindingLinks binding{
      std::vector(all.size(), BindingLinks::kDropped), {}, std::vector<double>(graph.flow_count())};
  for (const FlowGroup& group : graph.groups()) {
    for (FlowId flow = group.first; flow < group.end; ++flow) {
      binding.limits[flow] = graph.lone_rate(flow, group.copies).bytes_per_us();
      for (const LinkUse& use : graph.links(flow)) {
        Wanted& link = all[use.link];
        link.demand += binding.limits[flow] * use.weight * group.copies;
        link.users = hash_of({link.users, pack(flow + 1, std::bit_cast<std::uint32_t>(use.weight))});
      }
    }
  }

  std::unordered_map<std::uint64_t, std::uint32_t> by_users;
  for (LinkId link = 0; link < all.size(); ++link) {
    const double capacity = graph.capacities()[link].bytes_per_us();
    if (!overfills(all[link].demand, capacity)) continue;
    const auto [found, is_new] = by_users.try_emplace(all[link].users, binding.capacities.size());
    if (is_new) {
      binding.kept[link] = found->second;
      binding.capacities.push_back(capacity);
    }
    binding.capacities[found->second] = std::min(binding.capacities[found->second], capacity);
  }
  return binding;
}

void MaxMinRates::mark_if_contended(std::uint32_t link) {
  if (links_[link].contended() && !std::exchange(links_[link].changed, true)) changed_links_.push_back(link);
}

void MaxMinRates::join(FlowId flow) {
  Sender& sender = flows_[flow];
  sender.sending = true;
  for (std::uint32_t i = sender.first_link; i < sender.end_link; ++i) {
    Share& share = flow_links_[i];
    Link& link = links_[share.index];
    link.demand += sender.limit * share.weight;
    mark_if_contended(share.index);
    share.twin = link.end_sender++;
    senders_[share.twin] = {flow, i, share.weight};
  }
  started_.push_back(flow);
}

void MaxMinRates::leave(FlowId flow) {
  Sender& sender = flows_[flow];
  sender.sending = false;
  for (std::uint32_t i = sender.first_link; i < sender.end_link; ++i) {
    const Share& share = flow_links_[i];
    Link& link = links_[share.index];
    mark_if_contended(share.index);
    link.demand -= sender.limit * share.weight;
    const Share last = senders_[--link.end_sender];
    senders_[share.twin] = last;
    flow_links_[last.twin].twin = share.twin;
  }
}

const std::vector<FlowId>& MaxMinRates::solve() {
  ++solves_;
  solved_.clear();
  // A flow that stopped and at once began its next step changes nothing.
  for (const FlowId flow : touched_) {
    if (flows_[flow].sending && !flows_[flow].wants) leave(flow);
  }
  for (const FlowId flow : touched_) {
    if (!flows_[flow].sending && flows_[flow].wants) join(flow);
  }
  for (const FlowId flow : started_) solve_around(flow);
  // Solving adds to this list.
  for (std::size_t next = 0; next < changed_links_.size();) {
    for (const Share& user : senders(links_[changed_links_[next++]])) solve_around(user.index);
  }
  for (const std::uint32_t link : changed_links_) links_[link].changed = false;
  for (const FlowId flow : touched_) {
    if (flows_[flow].sending && std::exchange(solved_in_[flow], solves_) != solves_) solved_.push_back(flow);
  }
  touched_.clear();
  started_.clear();
  changed_links_.clear();
  return solved_;
}

/// Solves the senders of the changed links while all others keep their rates, and widens that region until
/// its borders are fair. Then every flow has its limit or the top rate on a full link, which defines max-min.
void MaxMinRates::solve_around(FlowId flow) {
  if (solved_in_[flow] == solves_) return;
  while (true) {
    open(flow);
    fill();
    std::erase_if(borders_, [&](std::uint32_t link) { return is_fair(link); });
    if (borders_.empty()) break;
    for (const std::uint32_t link : borders_) mark_if_contended(link);
  }
  for (const FlowId member : region_flows_) {
    if (std::exchange(solved_in_[member], solves_) != solves_) solved_.push_back(member);
  }
}

void MaxMinRates::open(FlowId flow) {
  const auto add = [&](FlowId added) {
    if (std::exchange(flows_[added].region, region_) != region_) region_flows_.push_back(added);
  };
  ++region_;
  region_flows_.clear();
  region_links_.clear();
  borders_.clear();
  add(flow);
  for (std::size_t next = 0; next < region_flows_.size();) {
    Sender& sender = flows_[region_flows_[next++]];
    sender.open = true;
    for (std::uint32_t i = sender.first_link; i < sender.end_link; ++i) {
      Link& link = links_[flow_links_[i].index];
      if (link.region != region_) {
        if (!link.contended()) continue;
        link.region = region_;
        link.spare = link.capacity;
        link.open_weight = 0;
        region_links_.push_back(flow_links_[i].index);
        if (link.changed) {
          for (const Share& user : senders(link)) add(user.index);
        } else {
          borders_.push_back(flow_links_[i].index);
        }
      }
      link.open_weight += flow_links_[i].weight;
    }
  }
  for (const std::uint32_t border : borders_) {
    for (const Share& user : senders(links_[border])) {
      if (flows_[user.index].region != region_) links_[border].spare -= flows_[user.index].rate * user.weight;
    }
  }
}

/// Whether the flows that this link holds back, inside the region and outside, have its top rate and fill it.
bool MaxMinRates::is_fair(std::uint32_t border) const {
  const Link& link = links_[border];
  double top = 0;
  double held_back = std::numeric_limits<double>::infinity();
  bool shared = false;
  for (const Share& user : senders(link)) {
    const Sender& sender = flows_[user.index];
    top = std::max(top, sender.rate);
    if (sender.bottleneck == border) held_back = std::min(held_back, sender.rate);
    shared = shared || sender.region != region_;
  }
  return !shared || std::isinf(held_back) ||
         (top <= held_back * (1 + kRounding) && link.spare <= link.capacity * kRounding);
}

void MaxMinRates::fix_rate(FlowId flow, double rate, std::uint32_t bottleneck) {
  Sender& sender = flows_[flow];
  sender.rate = rate;
  sender.bottleneck = bottleneck;
  sender.open = false;
  for (std::uint32_t i = sender.first_link; i < sender.end_link; ++i) {
    Link& link = links_[flow_links_[i].index];
    link.spare -= rate * flow_links_[i].weight;
    link.open_weight -= flow_links_[i].weight;
  }
}

/// Raises all open rates together, fixing flows as they reach their limit or fill a link.
void MaxMinRates::fill() {
  constexpr double kTie = 1 + 1e-12;
  open_flows_ = region_flows_;
  while (!open_flows_.empty()) {
    std::erase_if(region_links_, [&](std::uint32_t link) { return links_[link].open_weight < 1e-6; });
    const auto level_of = [&](std::uint32_t link) { return links_[link].spare / links_[link].open_weight; };
    double level = std::numeric_limits<double>::infinity();
    for (const std::uint32_t link : region_links_) level = std::min(level, level_of(link));

    bool limited = false;
    for (const FlowId flow : open_flows_) {
      if (flows_[flow].limit > level) continue;
      fix_rate(flow, flows_[flow].limit, kNoLink);
      limited = true;
    }
    full_links_.clear();
    for (const std::uint32_t link : region_links_) {
      if (!limited && level_of(link) <= level * kTie) full_links_.push_back(link);
    }
    for (const std::uint32_t link : full_links_) {
      for (const Share& user : senders(links_[link])) {
        if (flows_[user.index].open) fix_rate(user.index, level, link);
      }
    }
    std::erase_if(open_flows_, [&](FlowId flow) { return !flows_[flow].open; });
  }
}

}  // namespace collsim::detail::sim
