#include "workloads/trace/trace_calls.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <numeric>
#include <tuple>

#include "core/error.hpp"
#include "core/mapped.hpp"
#include "core/quantities.hpp"
#include "core/text.hpp"
#include "input/scenario/job_reader.hpp"
#include "workloads/graph.hpp"
#include "workloads/trace/trace_matrices.hpp"
#include "workloads/trace/trace_ranks.hpp"

namespace collsim::detail {
namespace {

constexpr std::size_t kMostTraceGroups = 64;
constexpr std::size_t kMostExactCalls = 256;
/// An uneven alltoall takes far longer to simulate than an even one.
constexpr std::ptrdiff_t kMostExactMatrices = 32;
constexpr int kKeptSizeBits = 4;

using TraceCall = ProfilerTrace::Call;

class TraceGroups {
 public:
  TraceGroups(const ProfilerTrace& trace, StepCalls& calls, Notes& notes)
      : trace_(trace), calls_(calls), notes_(notes) {}

  /// PyTorch gives a send that is in no batch a communicator of just its two ranks.
  std::size_t index_of(const TraceCall& call) {
    const std::size_t group = index_of_group(call);
    if (call.is_batch || call.messages.size() != 1 || own_[group].size() <= 2) return group;
    const Rank peer = call.messages.front().peer;
    if (peer == trace_.rank || std::max(peer, trace_.rank) >= calls_.ranks) return group;
    const std::vector<Rank> ranks{std::min(trace_.rank, peer), std::max(trace_.rank, peer)};
    if (!indices_.contains({"", 2, ranks}) && indices_.size() >= kMostTraceGroups / 2) return group;
    return index_of_group(
        {.group = fmt::format("pair {}-{}", ranks[0], ranks[1]), .group_size = 2, .ranks = ranks});
  }

  /// The traced rank's communicator.
  [[nodiscard]] const std::vector<Rank>& own(std::size_t group) const { return own_[group]; }

 private:
  std::size_t index_of_group(const TraceCall& call) {
    const auto [entry, is_new] =
        indices_.try_emplace({call.group_id, call.group_size, call.ranks}, calls_.groups.size());
    if (!is_new) return entry->second;
    if (indices_.size() > kMostTraceGroups)
      throw Error(trace_.origin,
                  fmt::format("the trace has more than the limit of {} groups", kMostTraceGroups));
    own_.push_back(members_of(call));
    calls_.groups.push_back({name_of_group(call), with_siblings(own_.back(), calls_.ranks, notes_)});
    return entry->second;
  }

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

  const ProfilerTrace& trace_;
  StepCalls& calls_;
  Notes& notes_;
  std::map<std::tuple<std::string, int, std::vector<Rank>>, std::size_t> indices_;
  std::vector<std::vector<Rank>> own_;
};

/// As in nccl-tests' size column.
Bytes whole_buffer(const TraceCall& call, int ranks) {
  const auto [less, more] = std::minmax(call.in, call.out);
  // Releases of PyTorch differ in which side has the whole buffer. Where both are alike, each is a part.
  const bool shows_both = less > Bytes() && less < more;
  const bool gathers = call.collective == Collective::AllGather || call.collective == Collective::Gather;
  const bool is_part =
      !shows_both && (gathers ? call.in == more
                              : call.collective == Collective::Scatter ||
                                    (call.collective == Collective::ReduceScatter && call.out == more));
  const double bytes = more.as_double() * (is_part ? ranks : 1);
  return Bytes(static_cast<std::int64_t>(std::min(bytes, kLargestSize.as_double())));
}

std::optional<Rank> position_in(const std::vector<Rank>& members, Rank rank) {
  const auto found = std::ranges::lower_bound(members, rank);
  if (found == members.end() || *found != rank) return std::nullopt;
  return static_cast<Rank>(found - members.begin());
}

/// The members that a shortened list leaves out get the mean of the others.
std::vector<Bytes> parts_by_member(Bytes whole, const std::vector<std::int64_t>& rows, std::size_t members) {
  std::vector<double> weights(rows.begin(), rows.end());
  const double listed = std::reduce(weights.begin(), weights.end());
  if (listed == 0) weights.clear();
  weights.resize(members, weights.empty() ? 1 : listed / static_cast<double>(weights.size()));
  const double per_row = whole.as_double() / std::reduce(weights.begin(), weights.end());
  return mapped(weights, [&](double weight) {
    return std::min(Bytes(std::llround(weight * per_row)), kLargestMatrixEntry);
  });
}

/// Empty if the call is even, or if the trace does not tell with whom the rank exchanged what.
std::optional<MemberTraffic> traffic_of(const TraceCall& call, const std::vector<Rank>& members, Rank rank) {
  const auto member = position_in(members, rank);
  if (!member || members.size() == 1 || members.size() > kMaxMatrixRanks) return std::nullopt;
  if (!call.in_rows.empty() || !call.out_rows.empty()) {
    MemberTraffic own{*member, parts_by_member(call.in, call.in_rows, members.size()),
                      parts_by_member(call.out, call.out_rows, members.size())};
    const auto [least, most] = std::ranges::minmax(own.sent);
    // That covers a call without any bytes, which no matrix can time.
    return least == most && own.sent == own.received ? std::nullopt : std::optional(std::move(own));
  }
  if (call.messages.empty()) return std::nullopt;
  MemberTraffic own{*member, std::vector<Bytes>(members.size()), std::vector<Bytes>(members.size())};
  for (const ProfilerTrace::Message& message : call.messages) {
    const auto peer = position_in(members, message.peer);
    if (!peer) return std::nullopt;
    Bytes& entry = (message.is_sent ? own.sent : own.received)[*peer];
    entry = std::min(entry + message.size, kLargestMatrixEntry);
  }
  return own;
}

/// "to 8, from 0"
std::string peers_in_words(const MemberTraffic& own, const std::vector<Rank>& members) {
  std::vector<std::string> parts;
  for (const auto& [word, sizes] : {std::pair("to ", &own.sent), std::pair("from ", &own.received)}) {
    std::vector<std::string> peers;
    for (std::size_t peer = 0; peer < members.size(); ++peer) {
      if ((*sizes)[peer] > Bytes()) peers.push_back(std::to_string(members[peer]));
    }
    if (!peers.empty()) parts.push_back(word + in_words(peers, 2));
  }
  return join(parts);
}

Bytes sum_of_parts(const std::vector<Bytes>& parts) {
  return std::accumulate(parts.begin(), parts.end(), Bytes());
}

void make_uneven(StepCalls::Op& op, const MemberTraffic& own, const std::vector<Rank>& members,
                 Notes& notes) {
  if (op.collective == Collective::AllToAll) {
    op.name = "uneven";
    op.matrix = [own] { return alltoall_matrix(own); };
    if (members.size() == 2) return;
    notes.assume("trace-uneven-alltoall",
                 "in an uneven alltoall, the ranks that exchange much with the traced one do so with all");
    return;
  }
  op.name = peers_in_words(own, members);
  op.size = std::max(sum_of_parts(own.sent), sum_of_parts(own.received));
  op.matrix = [own] { return sends_matrix(own); };
  op.seen_from = own.member;
  notes.assume("trace-own-sends",
               "sends are timed between the traced rank and its peers, while other ranks send "
               "alike; a slower link between other pipeline stages does not show");
}

/// The largest part sets an alltoall's time: this keeps only that, on its side.
MemberTraffic largest_part_of(const MemberTraffic& own, Notes& notes) {
  notes.assume(
      "trace-alltoalls-merged",
      "of the many uneven alltoalls, those with about the same largest part are timed and listed as the "
      "first of them");
  const Bytes sent = std::ranges::max(own.sent);
  const Bytes received = std::ranges::max(own.received);
  MemberTraffic largest;
  (sent > received ? largest.sent : largest.received) = {with_leading_bits(std::max(sent, received))};
  return largest;
}

/// The size and the traffic by which a group's calls of one collective are told apart.
std::pair<Bytes, MemberTraffic> likeness_of(const StepCalls::Op& op, MemberTraffic own, bool rounds,
                                            bool merges, Notes& notes) {
  if (merges && op.matrix && op.collective == Collective::AllToAll) return {{}, largest_part_of(own, notes)};
  for (std::vector<Bytes>* parts : {&own.sent, &own.received}) {
    if (rounds) std::ranges::transform(*parts, parts->begin(), with_leading_bits);
  }
  return {op.size, std::move(own)};
}

void add_peer_assumptions(const std::vector<StepCalls::Op>& ops, Notes& notes) {
  for (const StepCalls::Op& op : ops) {
    if (op.collective == Collective::SendRecv && !op.matrix)
      notes.assume("trace-send-peers",
                   "where a send's peer is not known, each rank of the group sends to the next");
    if (op.collective == Collective::AllToAll && !op.matrix)
      notes.assume("trace-even-alltoall", "an alltoall whose parts are not known sends equal ones");
  }
}

}  // namespace

bool rounds_sizes(std::size_t distinct_calls, Notes& notes) {
  if (distinct_calls <= kMostExactCalls) return false;
  notes.assume("trace-sizes-rounded", "the calls have so many sizes that each is rounded, by up to 6%");
  return true;
}

Bytes with_leading_bits(Bytes size) {
  const int dropped =
      static_cast<int>(std::bit_width(static_cast<std::uint64_t>(size.count()))) - kKeptSizeBits;
  const std::int64_t unit = std::int64_t{1} << std::max(dropped, 0);
  return Bytes((size.count() + unit / 2) / unit * unit);
}

TraceCalls trace_calls(const ProfilerTrace& trace, int ranks, Notes& notes) {
  std::vector<double> counts(trace.calls.size());
  std::vector<int> in_order;
  for (const ProfilerTrace::Activity& activity : trace.activities) {
    if (activity.call != ProfilerTrace::Activity::kCompute && counts[activity.call]++ == 0)
      in_order.push_back(activity.call);
  }
  const bool rounds = rounds_sizes(in_order.size(), notes);
  const auto has_rows = [&](int index) {
    return !trace.calls[index].in_rows.empty() || !trace.calls[index].out_rows.empty();
  };
  const bool merges = std::ranges::count_if(in_order, has_rows) > kMostExactMatrices;

  TraceCalls found{.calls = {.ranks = ranks}, .ops = std::vector(trace.calls.size(), Task::kNone)};
  TraceGroups groups(trace, found.calls, notes);
  std::map<std::tuple<std::size_t, Collective, std::pair<Bytes, MemberTraffic>>, int> op_indices;
  std::map<std::string, double> reduced_bytes = {{"float", 0}};
  double unknown = 0;
  for (const int index : in_order) {
    const TraceCall& call = trace.calls[index];
    if (!call.collective || std::max(call.in, call.out) == Bytes()) {
      unknown += counts[index];
      found.has_untimed_sends = found.has_untimed_sends || call.collective == Collective::SendRecv;
      continue;
    }
    StepCalls::Op op{.group = groups.index_of(call), .collective = *call.collective, .count = 0};
    op.size = whole_buffer(call, found.calls.groups[op.group].size());
    const auto own = traffic_of(call, groups.own(op.group), trace.rank);
    if (own) make_uneven(op, *own, groups.own(op.group), notes);
    if (rounds) op.size = with_leading_bits(op.size);
    const auto [entry, is_new] = op_indices.try_emplace(
        {op.group, op.collective, likeness_of(op, own.value_or(MemberTraffic()), rounds, merges, notes)},
        op_indices.size());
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
