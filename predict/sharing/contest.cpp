#include "predict/sharing/contest.hpp"

#include <algorithm>
#include <cmath>

#include "sim/rates/lossless.hpp"
#include "sim/rates/ticking.hpp"
#include "sim/scheduler.hpp"
#include "transport/route_table.hpp"

namespace collsim::detail {
namespace {

/// More than any run lasts for.
constexpr Bytes kEndless{std::int64_t{1} << 62};
constexpr sim::FlowId kMostExactFlows = 1000;

class ContestRun {
 public:
  ContestRun(const ClusterLinks& cluster_links, const std::vector<Contender>& contenders)
      : contenders_(contenders) {
    RouteTable routes(cluster_links, graph_, cluster_ids_);
    std::vector<Bytes> windows;
    for (int index = 0; index < std::ssize(contenders); ++index) {
      for (const JobFlow& flow : *contenders[index].flows) {
        add_flow(routes, flow, contenders[index]);
        windows.push_back(flow.window);
        owners_.push_back(index);
      }
    }
    outcomes_.resize(owners_.size());
    if (graph_.is_lossless()) {
      rates_ = &lossless_.emplace(graph_, std::move(windows));
    } else {
      rates_ = &fair_.emplace(graph_);
    }
  }

  Contest run() && {
    Contest contest{.outcomes = std::vector<std::vector<Contest::Outcome>>(contenders_.size())};
    if (contenders_.size() > 1) contest.meetings = find_meetings();
    time_flows();
    for (sim::FlowId flow = 0; flow < owners_.size(); ++flow)
      contest.outcomes[owners_[flow]].push_back(outcomes_[flow]);
    return contest;
  }

 private:
  void add_flow(RouteTable& routes, const JobFlow& flow, const Contender& contender) {
    std::vector<sim::LinkUse> links = flow.links;
    for (sim::LinkUse& use : links) use.weight /= static_cast<float>(contender.per_share);
    const Bytes bytes(std::llround(flow.bytes.as_double() * contender.per_share));
    const sim::PaceId pace =
        graph_.add_pace({.cap = (contender.bursts ? flow.cap : flow.mean_rate) * contender.per_share});
    const sim::RouteId route = routes.add(links, pace, true);
    routes.add_feeds(route, flow.feeds);
    graph_.add_flow(route);
    const sim::GroupId group = graph_.close_group();
    if (contender.timed || !contender.repeats) tasks_.add({.group = group, .bytes = bytes});
    if (contender.repeats) tasks_.add({.group = group, .bytes = kEndless});
  }

  std::vector<Contest::Meeting> find_meetings() {
    std::vector<Contest::Meeting> links(cluster_ids_.size());
    top_rates_.resize(links.size());
    for (sim::FlowId flow = 0; flow < owners_.size(); ++flow) rates_->start(flow);
    rates_->solve();
    for (sim::FlowId flow = 0; flow < owners_.size(); ++flow) {
      for (const sim::LinkUse& use : graph_.links(flow)) {
        Contest::Meeting& link = links[use.link];
        top_rates_[use.link] = std::max(top_rates_[use.link], rates_->rate(flow));
        link.link = cluster_ids_[use.link];
        link.utilization += rates_->rate(flow) * use.weight / graph_.capacities()[use.link].bytes_per_us();
        if (link.contenders.empty() || link.contenders.back() != owners_[flow])
          link.contenders.push_back(owners_[flow]);
      }
    }
    std::vector<bool> pauses_others(links.size());
    for (sim::FlowId flow = 0; flow < owners_.size(); ++flow) {
      const auto jam = lossless_ ? lossless_->paused_by(flow) : std::nullopt;
      outcomes_[flow].paused = jam && links[*jam].contenders != std::vector{owners_[flow]};
      if (outcomes_[flow].paused) pauses_others[*jam] = true;
      const auto link = outcomes_[flow].paused ? jam : fullest_shared(flow, links);
      if (link) outcomes_[flow].meets_at = cluster_ids_[*link];
      rates_->stop(flow);
    }
    std::vector<Contest::Meeting> meetings;
    for (sim::LinkId link = 0; link < links.size(); ++link) {
      if (links[link].contenders.size() > 1 || pauses_others[link])
        meetings.push_back(std::move(links[link]));
    }
    return meetings;
  }

  [[nodiscard]] std::optional<sim::LinkId> fullest_shared(sim::FlowId flow,
                                                          const std::vector<Contest::Meeting>& links) const {
    std::optional<sim::LinkId> fullest;
    double most = 0;
    for (const sim::LinkUse& use : graph_.links(flow)) {
      // Under max-min sharing, a full link holds back only its fastest flows.
      const double fullness =
          links[use.link].utilization * (lossless_ ? 1 : rates_->rate(flow) / top_rates_[use.link]);
      if (links[use.link].contenders.size() < 2 || fullness <= most * (1 + 1e-6)) continue;
      fullest = use.link;
      most = fullness;
    }
    return fullest;
  }

  void time_flows() {
    auto left = std::ranges::count_if(owners_, [&](int owner) { return contenders_[owner].timed; });
    if (left == 0) return;
    sim::Observer observer;
    observer.transfer = [&](sim::FlowId flow, Duration start, Duration end, Bytes) {
      if (!contenders_[owners_[flow]].timed || start > Duration()) return true;
      outcomes_[flow].end = end;
      return --left > 0;
    };
    std::optional<sim::TickingRates> ticking;
    if (graph_.flow_count() > kMostExactFlows) ticking.emplace(*rates_, graph_.flow_count(), tasks_);
    sim::run_tasks(graph_, tasks_, ticking ? *ticking : *rates_, observer);
  }

  const std::vector<Contender>& contenders_;
  sim::FlowGraph graph_;
  std::vector<sim::LinkId> cluster_ids_;
  sim::TaskGraph tasks_;
  /// By flow.
  std::vector<int> owners_;
  std::vector<Contest::Outcome> outcomes_;
  /// By link, at the start.
  std::vector<double> top_rates_;
  std::optional<sim::MaxMinRates> fair_;
  std::optional<sim::LosslessRates> lossless_;
  /// One of those two.
  sim::RateModel* rates_ = nullptr;
};

}  // namespace

Contest run_contest(const ClusterLinks& cluster_links, const std::vector<Contender>& contenders) {
  return ContestRun(cluster_links, contenders).run();
}

}  // namespace collsim::detail
