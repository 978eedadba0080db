#include "algorithms/ring_schedule.hpp"

namespace collsim::detail {

std::vector<Rank> RingSchedule::stretch(int channel, int domain) const {
  const auto domains = static_cast<int>(plan().domains.size());
  return ring_stretch(plan(), channel, (domain + domains) % domains);
}

void RingSchedule::add_edges(int channel, int domain, std::vector<DomainEdge>& edges) const {
  edges.push_back({stretch(channel, domain).back(), stretch(channel, domain + 1).front()});
}

std::vector<RingSchedule::RingPlace> RingSchedule::places(int channel) const {
  std::vector<RingPlace> places;
  for (const int domain : domains_on(channel)) {
    std::vector<Rank> ranks = stretch(channel, domain);
    ranks.push_back(stretch(channel, domain + 1).front());
    Rank previous = stretch(channel, domain - 1).back();
    for (std::size_t i = 0; i + 1 < ranks.size(); previous = ranks[i++])
      places.push_back({previous, ranks[i], ranks[i + 1]});
  }
  return places;
}

}  // namespace collsim::detail
