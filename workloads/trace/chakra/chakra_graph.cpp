#include "workloads/trace/chakra/chakra_graph.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "core/error.hpp"
#include "core/parallel.hpp"
#include "core/text.hpp"

namespace collsim::detail {
namespace {

/// A send waits for its receive, or else goes ahead.
enum class SendRule { Meets, GoesAhead };

/// The indices below `count` in the order in which their nodes go first, if several are ready. ASTRA-sim
/// takes the lowest id, and generators rely on that to fill a pipeline. A recording keeps its order.
std::vector<int> by_precedence(const ChakraTrace& trace, std::size_t count,
                               const std::function<NodeRef(int)>& node_of) {
  std::vector<int> indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  if (trace.ranks.front().is_recorded) return indices;
  std::ranges::stable_sort(indices, {}, [&](int index) {
    const NodeRef ref = node_of(index);
    return trace.ranks[ref.rank].nodes[ref.node].id;
  });
  return indices;
}

class ChakraGraphBuilder {
 public:
  ChakraGraphBuilder(const ChakraTrace& trace, const Meetings& meetings, const std::vector<int>& ops,
                     const KernelModel& model, SendRule rule)
      : trace_(trace), model_(model), rule_(rule), tasks_(trace.ranks.size()) {
    for (const ChakraCommunicator& each : meetings.communicators)
      add_stream(each.name, trace.ranks.size() == 1 ? 0 : each.ranks.front(), TaskStream::Order::Ready);
    for (std::size_t rank = 0; rank < tasks_.size(); ++rank)
      tasks_[rank].resize(trace.ranks[rank].nodes.size());
    const auto first_node = [&](int meeting) { return meetings.all[meeting].nodes.front(); };
    for (const int index : by_precedence(trace, ops.size(), first_node)) {
      const Meeting& meeting = meetings.all[index];
      const TaskRef call = graph_.add(meeting.communicator, {.kind = Task::Kind::Call, .op = ops[index]});
      for (const NodeRef member : meeting.nodes) tasks_[member.rank][member.node] = call;
    }
    for (Rank rank = 0; rank < std::ssize(trace.ranks); ++rank) add_rank(rank);
  }

  /// The call at which the first rank to get stuck stops.
  [[nodiscard]] std::optional<NodeRef> first_stuck() const {
    const GraphRun run = run_graph_to_deadlock(graph_);
    for (Rank rank = 0; rank < std::ssize(tasks_); ++rank) {
      const auto stuck =
          std::ranges::find_if(tasks_[rank], [&](TaskRef task) { return !run.span(task).ends(); });
      if (stuck != tasks_[rank].end()) return NodeRef{rank, static_cast<int>(stuck - tasks_[rank].begin())};
    }
    return std::nullopt;
  }

  StepGraph finish(Notes& notes) && {
    notes.merge(notes_);
    return std::move(graph_);
  }

 private:
  struct RankStreams {
    int joins = 0;
    int host = 0;
    /// Of calls that cannot be timed, and of loads and stores.
    int kept = 0;
    /// The rank's own follow each other from here.
    int first = 0;
  };

  int add_stream(std::string name, Rank rank, TaskStream::Order order) {
    graph_.streams.push_back({.name = std::move(name), .stage = rank, .order = order});
    return static_cast<int>(graph_.streams.size()) - 1;
  }

  TaskRef add_task(const ChakraNode& node, const RankStreams& streams) {
    using enum ChakraNode::Kind;
    if (node.kind == Host) return graph_.add(streams.host, {.kind = Task::Kind::Host, .time = node.time});
    if (node.kind == Kernel) {
      const bool is_modelled = node.time == Duration() && (node.flops > 0 || node.size > Bytes());
      return graph_.add(streams.first + node.stream,
                        {.time = is_modelled ? model_(node) : node.time,
                         .bound = is_modelled ? KernelBound::Modelled : node.bound});
    }
    if (node.kind == Memory)
      notes_.warn(
          "trace-remote-memory",
          "remote memory is not modelled; its loads and stores take the time that the trace gives, or none");
    if (node.time == Duration()) return graph_.add(streams.joins, {.kind = Task::Kind::Host});
    return graph_.add(streams.kept, {.time = node.time});
  }

  void add_rank(Rank rank) {
    throw_if_stopped();
    const ChakraRank& file = trace_.ranks[rank];
    const RankStreams streams{add_stream("joins", rank, TaskStream::Order::None),
                              add_stream("host", rank, TaskStream::Order::Ready),
                              add_stream("as recorded", rank, TaskStream::Order::Ready),
                              static_cast<int>(graph_.streams.size())};
    // A recording has its kernels in the order of their launches.
    const auto order = file.is_recorded ? TaskStream::Order::Listed : TaskStream::Order::Ready;
    for (const std::int64_t number : file.streams) add_stream(fmt::format("stream {}", number), rank, order);

    std::vector<TaskRef>& tasks = tasks_[rank];
    for (const int index : by_precedence(trace_, tasks.size(), [&](int node) {
           return NodeRef{rank, node};
         })) {
      const ChakraNode& node = file.nodes[index];
      const TaskRef call = tasks[index];
      if (!call.exists()) {
        tasks[index] = add_task(node, streams);
      } else if (node.kind == ChakraNode::Kind::Receive && rule_ == SendRule::GoesAhead) {
        tasks[index] = graph_.add(streams.joins, {.kind = Task::Kind::Host});
        graph_.add_wait(tasks[index], call);
      }
    }
    for (std::size_t index = 0; index < tasks.size(); ++index) {
      for (const int awaited : file.awaited_by(file.nodes[index]))
        graph_.add_wait(tasks[index], tasks[awaited]);
    }
    if (file.is_recorded) add_waits_between_streams(file, tasks);
  }

  /// The converter leaves these out. PyTorch lets every call wait for the compute that was queued before it.
  void add_waits_between_streams(const ChakraRank& file, const std::vector<TaskRef>& tasks) {
    std::vector<bool> is_awaited(file.nodes.size());
    for (const auto& [kernel, call] : file.tensor_uses) {
      graph_.add_wait(tasks[kernel], tasks[call]);
      is_awaited[call] = true;
    }
    int last_kernel = -1;
    for (int index = 0; index < std::ssize(file.nodes); ++index) {
      const ChakraNode& node = file.nodes[index];
      if (node.kind == ChakraNode::Kind::Kernel) last_kernel = index;
      if (node.is_call() && last_kernel >= 0) graph_.add_wait(tasks[index], tasks[last_kernel]);
      for (const int awaited : file.awaited_by(node))
        is_awaited[awaited] = is_awaited[awaited] || !node.is_call();
    }
    notes_.assume("trace-stream-waits",
                  "a call waits for the kernel queued before it, and the first kernel that uses its tensor "
                  "waits for it");
    for (int index = 0; index < last_kernel; ++index) {
      if (file.nodes[index].kind != ChakraNode::Kind::Collective || is_awaited[index]) continue;
      notes_.warn("trace-unawaited-calls",
                  "for some calls the trace shows no kernel that waits, so the network may cost more than "
                  "predicted; the profiler's own trace has such waits");
      return;
    }
  }

  const ChakraTrace& trace_;
  const KernelModel& model_;
  SendRule rule_;
  StepGraph graph_;
  /// Per rank and node.
  std::vector<std::vector<TaskRef>> tasks_;
  Notes notes_;
};

[[noreturn]] void refuse_deadlock(const ChakraTrace& trace, const Meetings& meetings, NodeRef stuck) {
  const auto is_stuck = [&](NodeRef each) { return each.rank == stuck.rank && each.node == stuck.node; };
  std::vector<std::string> partners;
  for (const Meeting& meeting : meetings.all) {
    if (std::ranges::none_of(meeting.nodes, is_stuck)) continue;
    for (const NodeRef each : meeting.nodes) {
      if (!is_stuck(each))
        partners.push_back(
            fmt::format("node {} of rank {}", trace.ranks[each.rank].nodes[each.node].id, each.rank));
    }
  }
  const ChakraRank& file = trace.ranks[stuck.rank];
  throw Error(file.place_of(file.nodes[stuck.node]),
              fmt::format("this call never meets {}, because the ranks wait for each other in a cycle",
                          in_words(partners, 3)));
}

}  // namespace

StepGraph chakra_graph(const ChakraTrace& trace, const Meetings& meetings, const std::vector<int>& ops,
                       const KernelModel& model, Notes& notes) {
  std::optional<NodeRef> stuck;
  for (const SendRule rule : {SendRule::Meets, SendRule::GoesAhead}) {
    ChakraGraphBuilder builder(trace, meetings, ops, model, rule);
    stuck = builder.first_stuck();
    if (stuck) continue;
    if (rule == SendRule::GoesAhead) {
      notes.assume(
          "trace-sends-go-ahead",
          "sends do not wait for their receives, as in ASTRA-sim, since the ranks would then wait for "
          "each other in a cycle");
    }
    return std::move(builder).finish(notes);
  }
  refuse_deadlock(trace, meetings, stuck.value_or(NodeRef()));
}

}  // namespace collsim::detail
