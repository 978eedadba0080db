#include "workloads/trace/trace_calls.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <map>
#include <tuple>

#include "core/error.hpp"
#include "core/quantities.hpp"
#include "input/scenario/job_reader.hpp"
#include "spec/workload.hpp"
#include "workloads/graph.hpp"

namespace collsim::detail {
namespace {

constexpr std::size_t kMostTraceGroups = 64;
/// Above this many distinct calls, sizes keep only their leading bits.
constexpr std::ptrdiff_t kMostExactCalls = 256;
constexpr int kKeptSizeBits = 4;

using TraceCall = ProfilerTrace::Call;

class TraceGroups {
 public:
  TraceGroups(const ProfilerTrace& trace, StepCalls& calls, Notes& notes)
      : trace_(trace), calls_(calls), notes_(notes) {}

  std::size_t index_of(const TraceCall& call) {
    const auto [entry, is_new] =
        indices_.try_emplace({call.group_id, call.group_size, call.ranks}, calls_.groups.size());
    if (!is_new) return entry->second;
    if (indices_.size() > kMostTraceGroups)
      throw Error(trace_.origin,
                  fmt::format("the trace has more than the limit of {} groups", kMostTraceGroups));
    calls_.groups.push_back({name_of_group(call), with_siblings(members_of(call))});
    return entry->second;
  }

 private:
  [[nodiscard]] std::string name_of_group(const TraceCall& call) const {
    std::string name = call.group == "undefined" ? "" : call.group;
    if (name.empty()) name = call.group_id.empty() ? "all" : "group " + call.group_id;
    const bool taken = std::ranges::count(calls_.groups, name, &RankGroup::name) > 0;
    return taken ? fmt::format("{} ({})", name, calls_.groups.size() + 1) : name;
  }

  std::vector<Rank> members_of(const TraceCall& call) {
    const auto listed = trace_.group_ranks.find(call.group_id);
    std::vector<Rank> ranks = call.ranks;
    if (listed != trace_.group_ranks.end() && listed->second.size() > ranks.size()) ranks = listed->second;
    int size = std::max(call.group_size, static_cast<int>(ranks.size()));
    if (size == 0) {
      size = calls_.ranks;
      notes_.assume(
          "trace-no-groups",
          fmt::format("where the trace names no process group, a collective runs on all ranks ({})", size));
    }
    if (ranks.size() < 2 && size > 1 && size < calls_.ranks) {
      notes_.assume("trace-group-ranks", "a group whose ranks the trace does not list has consecutive ones");
    }
    if (ranks.empty()) ranks.push_back(trace_.rank / size * size);
    const std::int64_t stride = ranks.size() > 1 ? ranks[1] - ranks[0] : 1;
    for (std::int64_t next = ranks.back() + stride;
         std::ssize(ranks) < size && next >= 0 && next < calls_.ranks; next += stride)
      ranks.push_back(static_cast<Rank>(next));
    std::ranges::sort(ranks);
    if (std::ssize(ranks) < size || ranks.back() >= calls_.ranks ||
        std::ranges::adjacent_find(ranks) != ranks.end()) {
      throw Error(trace_.origin,
                  fmt::format("a group of {} does not fit the {} ranks of the job", size, calls_.ranks));
    }
    return ranks;
  }

  /// The other ranks make the same call in groups of the same pattern.
  std::vector<std::vector<Rank>> with_siblings(const std::vector<Rank>& members) {
    const Workload world{.axes = {{"ranks", calls_.ranks}}};
    const Workload::Group pattern{.within = {0},
                                  .size = static_cast<int>(members.size()),
                                  .stride = members.size() > 1 ? members[1] - members[0] : 1};
    if (calls_.ranks % (std::int64_t{pattern.size} * pattern.stride) != 0) return {members};
    std::vector<std::vector<Rank>> all = world.communicators(pattern);
    if (std::ranges::find(all, members) == all.end()) return {members};
    if (all.size() > 1)
      notes_.assume("trace-siblings",
                    "the other ranks make the same calls at the same time, in groups of their own");
    return all;
  }

  const ProfilerTrace& trace_;
  StepCalls& calls_;
  Notes& notes_;
  std::map<std::tuple<std::string, int, std::vector<Rank>>, std::size_t> indices_;
};

/// As in nccl-tests' size column.
Bytes whole_buffer(const TraceCall& call, int ranks) {
  const bool gathers = call.collective == Collective::AllGather || call.collective == Collective::Gather;
  const bool scatters =
      call.collective == Collective::ReduceScatter || call.collective == Collective::Scatter;
  const double bytes = std::max(call.in.as_double() * (gathers && call.out <= call.in ? ranks : 1),
                                call.out.as_double() * (scatters && call.in <= call.out ? ranks : 1));
  return Bytes(static_cast<std::int64_t>(std::min(bytes, kLargestSize.as_double())));
}

Bytes with_leading_bits(Bytes size) {
  const int dropped =
      static_cast<int>(std::bit_width(static_cast<std::uint64_t>(size.count()))) - kKeptSizeBits;
  const std::int64_t unit = std::int64_t{1} << std::max(dropped, 0);
  return Bytes((size.count() + unit / 2) / unit * unit);
}

void add_peer_assumptions(const std::vector<StepCalls::Op>& ops, Notes& notes) {
  for (const StepCalls::Op& op : ops) {
    if (op.collective == Collective::SendRecv)
      notes.assume("trace-send-peers", "in a send, each rank of the group sends to the next");
    if (op.collective == Collective::AllToAll)
      notes.assume("trace-even-alltoall", "an alltoall sends equal parts to all ranks of its group");
  }
}

}  // namespace

TraceCalls trace_calls(const ProfilerTrace& trace, int ranks, Notes& notes) {
  std::vector<double> counts(trace.calls.size());
  std::vector<int> in_order;
  for (const ProfilerTrace::Activity& activity : trace.activities) {
    if (activity.call != ProfilerTrace::Activity::kCompute && counts[activity.call]++ == 0)
      in_order.push_back(activity.call);
  }
  const bool rounds = std::ssize(in_order) > kMostExactCalls;
  if (rounds)
    notes.assume("trace-sizes-rounded", "the calls have so many sizes that each is rounded, by up to 6%");

  TraceCalls found{.calls = {.ranks = ranks}, .ops = std::vector(trace.calls.size(), Task::kNone)};
  TraceGroups groups(trace, found.calls, notes);
  std::map<std::tuple<std::size_t, Collective, Bytes>, int> op_indices;
  std::map<std::string, double> reduced_bytes = {{"float", 0}};
  double unknown = 0;
  for (const int index : in_order) {
    const TraceCall& call = trace.calls[index];
    if (!call.collective || std::max(call.in, call.out) == Bytes()) {
      unknown += counts[index];
      continue;
    }
    StepCalls::Op op{.group = groups.index_of(call), .collective = *call.collective, .count = 0};
    op.size = whole_buffer(call, found.calls.groups[op.group].size());
    if (rounds) op.size = with_leading_bits(op.size);
    const auto [entry, is_new] =
        op_indices.try_emplace({op.group, op.collective, op.size}, op_indices.size());
    if (is_new) found.calls.ops.push_back(op);
    found.calls.ops[entry->second].count += counts[index];
    found.ops[index] = entry->second;
    if (op.collective == Collective::AllReduce || op.collective == Collective::ReduceScatter)
      reduced_bytes[call.dtype] += op.size.as_double() * counts[index];
  }
  if (found.calls.ops.empty())
    throw Error(trace.origin,
                "the trace gives no size for any NCCL kernel; record it with record_shapes=True");
  if (unknown > 0) {
    notes.warn("trace-calls-kept",
               fmt::format("the trace gives no operation or no size for {} NCCL kernels; they keep their "
                           "recorded time, and count as compute",
                           unknown));
  }
  add_peer_assumptions(found.calls.ops, notes);
  for (StepCalls::Op& op : found.calls.ops) op.count /= trace.steps;
  found.dtype = parse_dtype(
      std::ranges::max_element(reduced_bytes, {}, [](const auto& each) { return each.second; })->first);
  return found;
}

}  // namespace collsim::detail
