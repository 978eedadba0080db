#include "algorithms/schedule.hpp"

#include <algorithm>
#include <cassert>
#include <numeric>

#include "algorithms/registry.hpp"
#include "planner/wiring.hpp"

namespace collsim::detail {

std::vector<ScheduleTask> Schedule::tasks(int /*round*/) const {
  std::vector<ScheduleTask> tasks(shape_.channels);
  const int at_once = shape_.resident_blocks > 0 ? shape_.resident_blocks : shape_.channels;
  for (int channel = 0; channel < shape_.channels; ++channel)
    tasks[channel] = {channel, std::max(-1, channel - at_once)};
  return tasks;
}

std::vector<int> Schedule::domains_on(int channel) const {
  if (kept_) return kept_->at(tree_of(channel));
  std::vector<int> all(plan_.domains.size());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

std::vector<Rank> Schedule::ranks_on(int channel) const {
  std::vector<Rank> ranks;
  for (const int domain : domains_on(channel))
    ranks.insert(ranks.end(), plan_.domains[domain].ranks.begin(), plan_.domains[domain].ranks.end());
  if (!std::ranges::is_sorted(ranks)) std::ranges::sort(ranks);
  return ranks;
}

double Schedule::scale_on(int channel) const {
  if (!kept_) return 1;
  return static_cast<double>(plan_.domains.size()) / static_cast<double>(kept_->at(tree_of(channel)).size());
}

bool Schedule::is_direct(int channel, Rank from, Rank to) const {
  const bool together = from / shape_.direct_ranks == to / shape_.direct_ranks;
  if (from == to || (!together && !shape_.direct_network)) return false;
  const Connection link = connection(plan_, shape_.algorithm, channel, from, to);
  if (link.transport != Connection::Transport::Network)
    return together && link.transport != Connection::Transport::SharedMemory;
  return shape_.direct_network && link.send.gdr && link.receive.gdr && link.send.buffer_rank == from;
}

std::unique_ptr<Schedule> make_schedule(const Plan& plan, const Shape& shape) {
  assert(plan.size() > 1);
#define COLLSIM_FACTORY(name, ...) &schedule_of<Algorithm::name>,
  constexpr std::array kFactories = {COLLSIM_ALGORITHMS(COLLSIM_FACTORY)};
#undef COLLSIM_FACTORY
  return kFactories.at(static_cast<std::size_t>(shape.algorithm))(plan, shape);
}

}  // namespace collsim::detail
