#include "algorithms/expert_traffic.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "core/error.hpp"

namespace collsim::detail {
namespace {

/// The mean number of `targets`, equal parts of equal nodes, that a token reaches. It takes its experts from
/// the best one down, and once it has `limit` nodes it passes over the others. That is DeepSeek's choice of
/// groups by their best expert.
double reach_of_token(int targets, int nodes, int limit, double experts, int top_k) {
  const double per_node = experts / nodes;
  const double per_target = experts / targets;
  /// The chance of having reached so many nodes, and that chance times the mean number of targets reached.
  struct State {
    double chance = 0;
    double targets = 0;
  };
  std::vector<State> states{{1, 0}};
  for (int taken = 0; taken < top_k; ++taken) {
    std::vector<State> next(states.size() + 1);
    for (int reached = 0; reached < std::ssize(states); ++reached) {
      const State state = states[reached];
      const int open = reached < limit ? nodes : reached;
      const double left = std::max(open * per_node - taken, 1.0);
      const double new_node = std::clamp((open - reached) * per_node / left, 0.0, 1.0);
      const double in_idle_targets =
          std::max(state.chance * reached * per_node - state.targets * per_target, 0.0);
      next[reached].chance += state.chance * (1 - new_node);
      next[reached].targets += state.targets * (1 - new_node) + in_idle_targets / left;
      next[reached + 1].chance += state.chance * new_node;
      next[reached + 1].targets += (state.targets + state.chance) * new_node;
    }
    states = std::move(next);
  }
  double reach = 0;
  for (const State state : states) reach += state.targets;
  return reach;
}

/// The chance that a token reaches a target with this share of the load, if it reaches `reached` of `targets`
/// equal ones. It is as if the token made some number of independent draws.
double chance_to_reach(double share, double reached, int targets) {
  if (reached >= targets) return share > 0 ? 1 : 0;
  if (targets == 1) return 1;
  const double draws = std::log1p(-reached / targets) / std::log1p(-1.0 / targets);
  return 1 - std::pow(std::max(1 - share, 0.0), draws);
}

void check_routing(const Plan& plan, const Experts& experts, int experts_per_rank) {
  const double most_skew =
      static_cast<double>(plan.size()) * std::min(experts_per_rank, experts.top_k) / experts.top_k;
  if (experts.skew > most_skew) {
    throw Error("/job/experts/skew",
                fmt::format("with {} ranks, the busiest has at most {:g} times the mean load, not {:g}",
                            plan.size(), most_skew, experts.skew));
  }
  const double per_node = static_cast<double>(experts_per_rank) * plan.size() / nodes_for_gate(plan);
  if (experts.node_limit && *experts.node_limit * per_node < experts.top_k) {
    throw Error("/job/experts/node_limit",
                fmt::format("a node holds {:g} experts, so a token's {} need more than {}", per_node,
                            experts.top_k, *experts.node_limit));
  }
}

std::vector<double> load_shares(int ranks, double skew) {
  std::vector<double> shares(ranks, (1 - skew / ranks) / std::max(ranks - 1, 1));
  shares.front() = skew / ranks;
  return shares;
}

void send_directly(const Plan& plan, const Experts& experts, ExpertTraffic& traffic) {
  Exchange all;
  for (const double share : load_shares(plan.size(), experts.skew)) {
    const auto rank = static_cast<Rank>(all.senders.size());
    all.senders.push_back(rank);
    all.receivers.push_back({rank, traffic.to_rank.emplace_back(share * experts.top_k)});
  }
  traffic.hands_out_for.assign(plan.size(), 1);
  if (plan.domains.size() > 1) traffic.exchanges.push_back(std::move(all));
}

void send_along_rails(const Plan& plan, const Experts& experts, ExpertTraffic& traffic) {
  const auto domains = static_cast<int>(plan.domains.size());
  const int nodes = nodes_for_gate(plan);
  const auto reach_of = [&](int targets) {
    return reach_of_token(targets, nodes, experts.node_limit.value_or(nodes),
                          static_cast<double>(traffic.experts_per_rank) * plan.size(), experts.top_k);
  };
  const double domains_reached = reach_of(domains);
  const double ranks_reached = reach_of(plan.size());
  const std::vector<double> shares = load_shares(plan.size(), experts.skew);
  std::vector<double> to_domain;
  std::vector<Exchange> rails;
  traffic.to_rank.resize(plan.size());
  for (const auto& [ranks] : plan.domains) {
    double share = 0;
    for (const Rank rank : ranks) share += shares[rank];
    to_domain.push_back(chance_to_reach(share, domains_reached, domains));
    rails.resize(std::max(rails.size(), ranks.size()));
    for (std::size_t place = 0; place < ranks.size(); ++place) {
      traffic.to_rank[ranks[place]] =
          std::min(to_domain.back(), chance_to_reach(shares[ranks[place]], ranks_reached, plan.size()));
      rails[place].senders.push_back(ranks[place]);
    }
  }
  traffic.hands_out_for.resize(plan.size());
  for (std::size_t place = 0; place < rails.size(); ++place) {
    for (int domain = 0; domain < domains; ++domain) {
      // In a smaller domain, a rank serves several rails.
      const std::vector<Rank>& ranks = plan.domains[domain].ranks;
      const Rank entry = ranks[place % ranks.size()];
      rails[place].receivers.push_back({entry, to_domain[domain]});
      traffic.hands_out_for[entry] += static_cast<int>(rails[place].senders.size());
    }
  }
  if (domains == 1) return;
  traffic.staged = std::accumulate(to_domain.begin(), to_domain.end(), 0.0);
  traffic.exchanges = std::move(rails);
}

}  // namespace

int nodes_for_gate(const Plan& plan) {
  std::set<int> hosts;
  for (const Domain& domain : plan.domains) hosts.insert(plan.ranks[domain.ranks.front()].node);
  return static_cast<int>(hosts.size());
}

ExpertTraffic expert_traffic(const Plan& plan, const Experts& experts) {
  ExpertTraffic traffic{.experts_per_rank = static_cast<int>(divide_up(experts.count, plan.size()))};
  check_routing(plan, experts, traffic.experts_per_rank);
  if (experts.mode == Experts::Mode::LowLatency) {
    send_directly(plan, experts, traffic);
  } else {
    send_along_rails(plan, experts, traffic);
  }
  return traffic;
}

}  // namespace collsim::detail
