#include "algorithms/expert_traffic.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/error.hpp"

namespace collsim::detail {
namespace {

struct TokenReach {
  double domains = 0;
  double ranks = 0;
};

/// The mean, among equal domains. A token takes its experts from the best one down, and once it has `limit`
/// domains it passes over the others. That is DeepSeek's choice of groups by their best expert.
TokenReach reach_of_token(int domains, int ranks, int experts_per_rank, int top_k, int limit) {
  const double ranks_per_domain = static_cast<double>(ranks) / domains;
  const double per_domain = ranks_per_domain * experts_per_rank;
  /// The chance of having reached so many domains, and that chance times the mean number of ranks reached.
  struct State {
    double chance = 0;
    double ranks = 0;
  };
  std::vector<State> states{{1, 0}};
  for (int taken = 0; taken < top_k; ++taken) {
    std::vector<State> next(states.size() + 1);
    for (int reached = 0; reached < std::ssize(states); ++reached) {
      const State state = states[reached];
      const int open = reached < limit ? domains : reached;
      const double left = std::max(open * per_domain - taken, 1.0);
      const double new_domain = std::min((open - reached) * per_domain / left, 1.0);
      const double idle_ranks = std::max(state.chance * reached * ranks_per_domain - state.ranks, 0.0);
      next[reached].chance += state.chance * (1 - new_domain);
      next[reached].ranks += state.ranks * (1 - new_domain) + idle_ranks * experts_per_rank / left;
      next[reached + 1].chance += state.chance * new_domain;
      next[reached + 1].ranks += (state.ranks + state.chance) * new_domain;
    }
    states = std::move(next);
  }
  TokenReach reach;
  for (int reached = 0; reached < std::ssize(states); ++reached)
    reach = {reach.domains + states[reached].chance * reached, reach.ranks + states[reached].ranks};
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
  const double per_domain =
      static_cast<double>(experts_per_rank) * plan.size() / static_cast<double>(plan.domains.size());
  if (experts.node_limit && *experts.node_limit * per_domain < experts.top_k) {
    throw Error("/job/experts/node_limit",
                fmt::format("a node holds {:g} experts, so a token's {} need more than {}", per_domain,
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
  const TokenReach reach = reach_of_token(domains, plan.size(), traffic.experts_per_rank, experts.top_k,
                                          experts.node_limit.value_or(domains));
  const std::vector<double> shares = load_shares(plan.size(), experts.skew);
  std::vector<double> to_domain;
  std::vector<Exchange> rails;
  traffic.to_rank.resize(plan.size());
  for (const auto& [ranks] : plan.domains) {
    double share = 0;
    for (const Rank rank : ranks) share += shares[rank];
    to_domain.push_back(chance_to_reach(share, reach.domains, domains));
    rails.resize(std::max(rails.size(), ranks.size()));
    for (std::size_t place = 0; place < ranks.size(); ++place) {
      traffic.to_rank[ranks[place]] =
          std::min(to_domain.back(), chance_to_reach(shares[ranks[place]], reach.ranks, plan.size()));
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
