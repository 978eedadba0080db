#include "workloads/trace/chakra/chakra_calls.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/error.hpp"
#include "core/mapped.hpp"
#include "workloads/trace/trace_calls.hpp"
#include "workloads/trace/trace_ranks.hpp"

namespace collsim::detail {
namespace {

/// Each is simulated by itself.
constexpr std::size_t kMostChakraOps = 4096;
constexpr std::size_t kMostDistinctSends = 131072;

class ChakraGrouper {
 public:
  ChakraGrouper(const ChakraTrace& trace, const Meetings& meetings, int ranks, Notes& notes)
      : trace_(trace), meetings_(meetings), notes_(notes), found_{.calls = {.ranks = ranks}} {}

  ChakraCalls run() && {
    const std::vector<Call> calls = calls_of_meetings();
    std::vector<std::set<Call>> made(meetings_.communicators.size());
    for (std::size_t index = 0; index < calls.size(); ++index)
      made[meetings_.all[index].communicator].insert(calls[index]);

    std::vector<std::size_t> groups(made.size());
    for (int communicator = 0; communicator < std::ssize(made); ++communicator) {
      if (made[communicator].empty()) continue;
      groups[communicator] = enter_group(meetings_.communicators[communicator], made[communicator]);
    }
    std::map<std::pair<int, Rank>, double> counts;
    std::set<std::pair<int, int>> known_callers;
    for (std::size_t index = 0; index < calls.size(); ++index) {
      const int communicator = meetings_.all[index].communicator;
      const std::vector<Rank>& ranks = meetings_.communicators[communicator].ranks;
      const int op = found_.ops.emplace_back(op_of(groups[communicator], calls[index]));
      StepCalls::Op& call = found_.calls.ops[op];
      call.count = std::max(call.count, ++counts[{op, ranks.front()}]);
      if (!known_callers.emplace(op, communicator).second) continue;
      found_.callers[op].push_back(communicator);
      if (call.matrix) call.senders.push_back(pairs_.at(ranks));
      sends_ += call.matrix ? 1 : 0;
      require_room(sends_, kMostDistinctSends, "sends that differ in their pair or size");
    }
    return std::move(found_);
  }

 private:
  using Call = std::pair<Collective, Bytes>;
  /// A group, with the ranks that it has.
  struct Family {
    std::size_t group = 0;
    std::set<Rank> ranks;
  };

  void require_room(std::size_t count, std::size_t most, std::string_view what) const {
    if (count > most)
      throw Error(trace_.ranks.front().origin,
                  fmt::format("the trace has more than the limit of {} {}", most, what));
  }

  std::vector<Call> calls_of_meetings() {
    std::vector<Call> calls =
        mapped(meetings_.all, [](const Meeting& each) { return Call(each.collective, each.size); });
    if (rounds_sizes(std::set<Call>(calls.begin(), calls.end()).size(), notes_)) {
      for (Call& call : calls) call.second = with_leading_bits(call.second);
    }
    return calls;
  }

  std::size_t add_group(const std::string& name) {
    std::vector<RankGroup>& groups = found_.calls.groups;
    const bool taken = std::ranges::count(groups, name, &RankGroup::name) > 0;
    groups.push_back({taken ? fmt::format("{} ({})", name, groups.size() + 1) : name});
    require_room(groups.size(), kMostChakraOps, "kinds of group");
    return groups.size() - 1;
  }

  std::size_t enter_group(const ChakraCommunicator& communicator, const std::set<Call>& calls) {
    const std::vector<Rank>& ranks = communicator.ranks;
    std::vector<RankGroup>& groups = found_.calls.groups;
    if (communicator.is_pair) {
      if (pairs_.empty()) group_of_pairs_ = add_group("sends");
      pairs_.emplace(ranks, pairs_.size());
      groups[group_of_pairs_].communicators.push_back(ranks);
      return group_of_pairs_;
    }
    if (trace_.ranks.size() == 1) {
      const std::size_t group = add_group(communicator.name);
      groups[group].communicators = with_siblings(ranks, found_.calls.ranks, notes_);
      return group;
    }
    std::vector<Family>& alike =
        families_[{mapped(ranks, [&](Rank rank) { return rank - ranks.front(); }), calls}];
    auto family = std::ranges::find_if(alike, [&](const Family& each) {
      return std::ranges::none_of(ranks, [&](Rank rank) { return each.ranks.contains(rank); });
    });
    if (family == alike.end()) family = alike.insert(family, {add_group(communicator.name)});
    family->ranks.insert(ranks.begin(), ranks.end());
    auto& members = groups[family->group].communicators;
    members.insert(std::ranges::upper_bound(members, ranks), ranks);
    return family->group;
  }

  int op_of(std::size_t group, const Call& call) {
    const auto [entry, is_new] = op_indices_.try_emplace({group, call}, op_indices_.size());
    if (!is_new) return entry->second;
    require_room(op_indices_.size(), kMostChakraOps, "distinct calls");
    StepCalls::Op op{.group = group, .collective = call.first, .size = call.second, .count = 0};
    if (op.collective == Collective::SendRecv) {
      op.seen_from = 0;
      op.matrix = [size = std::min(op.size, kLargestMatrixEntry)] {
        TrafficMatrix one_way(2);
        one_way.at(0, 1) = size;
        return one_way;
      };
    }
    found_.calls.ops.push_back(std::move(op));
    found_.callers.emplace_back();
    return entry->second;
  }

  const ChakraTrace& trace_;
  const Meetings& meetings_;
  Notes& notes_;
  ChakraCalls found_;
  /// By their ranks' distances from the first, and their calls.
  std::map<std::pair<std::vector<Rank>, std::set<Call>>, std::vector<Family>> families_;
  std::size_t group_of_pairs_ = 0;
  /// Each pair's place in that group.
  std::map<std::vector<Rank>, int> pairs_;
  std::map<std::pair<std::size_t, Call>, int> op_indices_;
  std::size_t sends_ = 0;
};

}  // namespace

ChakraCalls chakra_calls(const ChakraTrace& trace, const Meetings& meetings, int ranks, Notes& notes) {
  return ChakraGrouper(trace, meetings, ranks, notes).run();
}

}  // namespace collsim::detail
