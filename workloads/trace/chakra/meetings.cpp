#include "workloads/trace/chakra/meetings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>

#include "core/error.hpp"
#include "core/parallel.hpp"
#include "core/quantities.hpp"
#include "core/text.hpp"

namespace collsim::detail {
namespace {

constexpr std::size_t kMostChakraCommunicators = 65536;

class MeetingFinder {
 public:
  MeetingFinder(const ChakraTrace& trace, int ranks, Notes& notes)
      : trace_(trace), is_lone_(trace.ranks.size() == 1), world_(ranks), notes_(notes) {
    std::iota(world_.begin(), world_.end(), 0);
    for (Rank rank = 0; rank < std::ssize(trace.ranks); ++rank) {
      for (const std::string& name : trace.ranks[rank].groups) users_[name].push_back(rank);
    }
  }

  Meetings run() && {
    for (Rank rank = 0; rank < std::ssize(trace_.ranks); ++rank) {
      throw_if_stopped();
      const ChakraRank& file = trace_.ranks[rank];
      groups_of_rank_.assign(file.groups.size(), std::nullopt);
      for (int node = 0; node < std::ssize(file.nodes); ++node) {
        if (file.nodes[node].is_message()) join_message({rank, node});
        if (file.nodes[node].kind == ChakraNode::Kind::Collective) join_collective({rank, node});
      }
    }
    for (const Meeting& meeting : found_.all) require_complete(meeting);
    if (untimed_ > 0) {
      notes_.warn("trace-calls-kept",
                  fmt::format("the trace gives no size or no peer for {}; they keep their recorded time, and "
                              "count as compute",
                              count_of(untimed_, "call")));
    }
    return std::move(found_);
  }

 private:
  /// The meetings of calls that are alike, and how many of them the latest rank has joined.
  struct Series {
    std::vector<int> meetings;
    Rank rank = -1;
    std::size_t joined = 0;
  };

  [[nodiscard]] const ChakraNode& node_at(NodeRef ref) const {
    return trace_.ranks[ref.rank].nodes[ref.node];
  }
  [[noreturn]] void fail(NodeRef ref, const std::string& cause) const {
    throw Error(trace_.ranks[ref.rank].place_of(node_at(ref)), cause);
  }

  int index_of(NodeRef ref, const std::string& key, ChakraCommunicator communicator) {
    const auto [entry, is_new] =
        indices_.try_emplace({communicator.is_pair, key, communicator.ranks}, indices_.size());
    if (is_new) found_.communicators.push_back(std::move(communicator));
    if (indices_.size() > kMostChakraCommunicators)
      fail(ref, fmt::format("the trace has more than the limit of {} groups and pairs of ranks",
                            kMostChakraCommunicators));
    return entry->second;
  }

  const std::vector<Rank>& unlisted_members(NodeRef ref, const std::string& name) {
    // Both PyTorch and ASTRA-sim give the group of all ranks this number.
    if (name.empty() || (name == "0" && (is_lone_ || users_.size() == 1))) return world_;
    if (!is_lone_) {
      if (users_.at(name).size() == 1 && !trace_.ranks[ref.rank].is_recorded)
        fail(ref,
             fmt::format("no other rank calls its group {}; a file may be cut off or missing", quote(name)));
      notes_.assume("trace-group-ranks",
                    "a group whose ranks the trace does not list has those that call it");
      return users_.at(name);
    }
    if (users_.size() > 1)
      fail(ref,
           fmt::format("the trace does not list the ranks of group {}; put the other ranks' files beside it",
                       quote(name)));
    notes_.assume("trace-no-groups", "the trace's only group has all ranks");
    return world_;
  }

  int group_of(NodeRef ref) {
    std::optional<int>& known = groups_of_rank_[node_at(ref).group];
    if (known) return *known;
    const ChakraRank& file = trace_.ranks[ref.rank];
    const std::string& name = file.groups[node_at(ref).group];
    ChakraCommunicator group{name.empty() ? "all" : parse_integer(name) ? "pg " + name : name};
    const auto& lists = (file.listed_groups.contains(name) ? file : trace_.ranks.front()).listed_groups;
    if (const auto listed = lists.find(name); listed != lists.end()) {
      const auto& [description, ranks] = listed->second;
      group.ranks = ranks.empty() ? world_ : ranks;
      if (!description.empty() && description != "undefined") group.name = description;
    } else {
      group.ranks = unlisted_members(ref, name);
    }
    if (!is_lone_ && !std::ranges::binary_search(group.ranks, ref.rank))
      fail(ref, fmt::format("rank {} is no member of its group {}", ref.rank, quote(name)));
    return known.emplace(index_of(ref, name, std::move(group)));
  }

  /// `alike_size` and `tag` tell the calls of a communicator apart.
  void join(NodeRef ref, const Meeting& call, Bytes alike_size, std::int64_t tag) {
    Series& series = series_[{call.communicator, call.collective, alike_size, tag}];
    if (std::exchange(series.rank, ref.rank) != ref.rank) series.joined = 0;
    if (series.joined == series.meetings.size()) {
      series.meetings.push_back(static_cast<int>(found_.all.size()));
      found_.all.push_back(call);
    }
    Meeting& meeting = found_.all[series.meetings[series.joined++]];
    if (meeting.size != call.size)
      notes_.assume("trace-largest-alltoall",
                    "where ranks put different amounts into an alltoall, the largest counts for all");
    meeting.size = std::max(meeting.size, call.size);
    meeting.nodes.push_back(ref);
  }

  void join_collective(NodeRef ref) {
    const ChakraNode& node = node_at(ref);
    const int group = group_of(ref);
    const auto members = std::ssize(found_.communicators[group].ranks);
    if (members == 1) return;
    const bool is_alltoall = node.collective == Collective::AllToAll;
    // One rank of an alltoall may have nothing to send.
    if (node.size == Bytes() && node.time > Duration() && (is_lone_ || !is_alltoall)) {
      ++untimed_;
      return;
    }
    double bytes = node.size.as_double();
    if (node.collective == Collective::AllGather || node.collective == Collective::Gather) {
      bytes *= static_cast<double>(members);
      notes_.assume("trace-gather-size",
                    "the comm_size of a gather or an all_gather is one rank's part, as in ASTRA-sim");
    }
    // A call without data still has its latency.
    constexpr double kWidestElement = 8;
    const double least =
        kWidestElement * static_cast<double>(has_part_per_rank(node.collective) ? members : 1);
    const Bytes size(static_cast<std::int64_t>(std::clamp(bytes, least, kLargestSize.as_double())));
    join(ref, {group, node.collective, size}, is_alltoall ? Bytes() : node.size, 0);
  }

  /// PyTorch's converter leaves the peer out, but a group of two has only one.
  Rank peer_of(NodeRef ref) {
    if (node_at(ref).peer != ChakraNode::kNoPeer || is_lone_) return node_at(ref).peer;
    const std::vector<Rank>& ranks = found_.communicators[group_of(ref)].ranks;
    return ranks.size() == 2 ? ranks[ranks[0] == ref.rank ? 1 : 0] : ChakraNode::kNoPeer;
  }

  void join_message(NodeRef ref) {
    const ChakraNode& node = node_at(ref);
    const bool sends = node.kind == ChakraNode::Kind::Send;
    const Rank peer = peer_of(ref);
    if (peer == ChakraNode::kNoPeer || (node.size == Bytes() && node.time > Duration())) {
      if (node.time == Duration())
        fail(ref, sends ? "a send needs a comm_dst" : "a receive needs a comm_src");
      ++untimed_;
      return;
    }
    if (is_lone_ || peer >= std::ssize(trace_.ranks))
      fail(ref, fmt::format("its peer is rank {}, whose file does not lie beside this one", peer));
    if (peer == ref.rank) fail(ref, "its peer is its own rank");
    const auto [from, to] = sends ? std::pair(ref.rank, peer) : std::pair(peer, ref.rank);
    const int pair = index_of(ref, "", {fmt::format("sends to {}", to), {from, to}, true});
    join(ref, {pair, Collective::SendRecv, std::max(node.size, Bytes(1))}, node.size, node.tag);
  }

  void require_complete(const Meeting& meeting) const {
    const ChakraCommunicator& communicator = found_.communicators[meeting.communicator];
    if (is_lone_ || meeting.nodes.size() == communicator.ranks.size()) return;
    const Rank absent = *std::ranges::find_if(communicator.ranks, [&](Rank rank) {
      return !std::ranges::binary_search(meeting.nodes, rank, {}, &NodeRef::rank);
    });
    const NodeRef first = meeting.nodes.front();
    const ChakraNode& node = node_at(first);
    const std::string call =
        !communicator.is_pair
            ? fmt::format("{} in {}", name_of(meeting.collective), quote(communicator.name))
            : fmt::format("{} with tag {}", node.kind == ChakraNode::Kind::Send ? "send" : "receive",
                          node.tag);
    fail(first, fmt::format("this {}, of {} bytes, has no match on rank {}; {} may be cut off", call,
                            node.size.count(), absent, trace_.ranks[absent].origin));
  }

  const ChakraTrace& trace_;
  bool is_lone_;
  std::vector<Rank> world_;
  Notes& notes_;
  /// By a group's name, the ranks that call it.
  std::map<std::string, std::vector<Rank>> users_;
  /// The communicators of the rank that is being matched, as in its `groups`.
  std::vector<std::optional<int>> groups_of_rank_;
  std::map<std::tuple<bool, std::string, std::vector<Rank>>, int> indices_;
  std::map<std::tuple<int, Collective, Bytes, std::int64_t>, Series> series_;
  std::size_t untimed_ = 0;
  Meetings found_;
};

}  // namespace

Meetings find_meetings(const ChakraTrace& trace, int ranks, Notes& notes) {
  for (const ChakraRank& file : trace.ranks) {
    if (file.world_size <= ranks) continue;
    throw Error(file.origin,
                fmt::format("its groups have {} ranks, but only {} files lie here; give all, or one alone",
                            file.world_size, trace.ranks.size()));
  }
  return MeetingFinder(trace, ranks, notes).run();
}

}  // namespace collsim::detail
