#include "workloads/trace/chakra/placed_calls.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "core/parallel.hpp"

namespace collsim::detail {
namespace {

/// By stream and operation, the share of a link's time that a call needs.
using LinkDemands = std::vector<std::pair<std::pair<int, int>, float>>;

/// A stream runs one call at a time.
bool can_overfill(const LinkDemands& demands) {
  constexpr double kRounding = 1.001;
  std::map<int, float> by_stream;
  for (const auto& [call, share] : demands) by_stream[call.first] = std::max(by_stream[call.first], share);
  double sum = 0;
  for (const auto& [stream, share] : by_stream) sum += share;
  return sum > kRounding;
}

class LinkLedger {
 public:
  LinkLedger(const Scenario& scenario, const Meetings& meetings, const ClusterLinks& links)
      : per_node_(scenario.job.ranks_per_node()), meetings_(meetings), links_(links) {}

  /// Communicators that were timed together share the time of a link in a node that they have ranks on, and
  /// all share that of the others. So, when they do call at once, they slow each other no further.
  void add(int op, const std::vector<int>& communicators, const CallOnLinks& together) {
    throw_if_stopped();
    std::map<int, std::vector<int>> by_node;
    for (const int communicator : communicators) {
      for (const Rank rank : meetings_.communicators[communicator].ranks) {
        std::vector<int>& on_node = by_node[rank / per_node_];
        if (on_node.empty() || on_node.back() != communicator) on_node.push_back(communicator);
      }
    }
    for (const auto& [link, busy] : together.links) {
      const auto found = by_node.find(node_of(link));
      const std::vector<int>& users = found == by_node.end() ? communicators : found->second;
      const double share = std::min(1.0, busy / together.time) / static_cast<double>(users.size());
      if (share == 0) continue;
      for (const int user : users) demands_[link].push_back({{user, op}, static_cast<float>(share)});
    }
  }

  /// Links that cannot be overfilled are left out, and so are repeats.
  void route(PlacedCalls& placed) && {
    std::set<LinkDemands> distinct;
    for (auto& [link, demands] : demands_) {
      if (can_overfill(demands)) distinct.insert(std::move(demands));
    }
    sim::LinkId link = 0;
    for (const LinkDemands& demands : distinct) {
      for (const auto& [call, share] : demands) placed.at(call).links.push_back({link, share});
      ++link;
    }
  }

 private:
  /// Negative between switches.
  int node_of(sim::LinkId link) {
    const auto [entry, is_new] = nodes_.try_emplace(link);
    if (is_new) entry->second = links_.info(link).node;
    return entry->second;
  }

  int per_node_;
  const Meetings& meetings_;
  const ClusterLinks& links_;
  std::map<sim::LinkId, int> nodes_;
  std::map<sim::LinkId, LinkDemands> demands_;
};

}  // namespace

PlacedCalls placed_calls(const Scenario& scenario, const Meetings& meetings, const ChakraCalls& found,
                         const StepCalls& calls, const CallTimes& times, bool shows_all) {
  PlacedCalls placed;
  LinkLedger ledger(scenario, meetings, times.links());
  for (int op = 0; op < std::ssize(calls.ops); ++op) {
    const std::vector<int>& callers = found.callers[op];
    const auto& group = calls.groups[calls.ops[op].group].communicators;
    const bool is_send = !calls.ops[op].senders.empty();
    for (std::size_t caller = 0; caller < callers.size(); ++caller) {
      const CallOnLinks& alone = times.on_links(op, caller);
      Duration time = alone.time;
      if (is_send) {
        ledger.add(op, {callers[caller]}, alone);
      } else if (shows_all) {
        time =
            times.time_on(op, std::ranges::lower_bound(group, meetings.communicators[callers[caller]].ranks) -
                                  group.begin());
      }
      placed[{callers[caller], op}] = {time, alone.rate};
    }
    if (!is_send) ledger.add(op, callers, times.on_links(op, 0));
  }
  std::move(ledger).route(placed);
  return placed;
}

}  // namespace collsim::detail
