#include "predict/link_histories.hpp"

#include <utility>

namespace collsim::detail {

sim::Observer LinkHistories::observer(const Flows& flows, Duration start) {
  return {.rate = [this, &flows, start, rates = std::vector<Bandwidth>(flows.graph.flow_count())](
                      sim::FlowId flow, Duration now, Bandwidth rate) mutable {
    const Bandwidth change = rate - std::exchange(rates[flow], rate);
    for (const sim::LinkUse& use : flows.graph.links(flow))
      change_load(flows.cluster_ids[use.link], start + now, change * use.weight);
  }};
}

std::vector<Timeline::LinkHistory> LinkHistories::finish(const ClusterLinks& cluster_links) && {
  std::vector<Timeline::LinkHistory> histories;
  histories.reserve(samples_.size());
  for (auto& [link, samples] : samples_) histories.push_back({cluster_links.info(link), std::move(samples)});
  return histories;
}

void LinkHistories::change_load(sim::LinkId link, Duration now, Bandwidth change) {
  std::vector<Timeline::Sample>& samples = samples_[link];
  Bandwidth rate = (samples.empty() ? Bandwidth() : samples.back().rate) + change;
  if (rate.gbytes() < 1e-6) rate = Bandwidth();
  if (!samples.empty() && samples.back().time == now) samples.pop_back();
  samples.push_back({now, rate});
}

}  // namespace collsim::detail
