#include "analysis/matrix/matrix.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analysis/note_weights.hpp"
#include "core/error.hpp"
#include "core/quantities.hpp"
#include "core/text.hpp"
#include "predict/interval/error_model.hpp"
#include "predict/uneven/matrix_call.hpp"
#include "spec/hosts.hpp"

namespace collsim::detail {
namespace {

class MatrixSimulation {
 public:
  MatrixSimulation(const Scenario& scenario, const TrafficMatrix& matrix, const Options& options)
      : matrix_(matrix),
        simulator_(scenario, options),
        planned_(simulator_.planned()),
        result_{.nodes = scenario.nodes, .notes = simulator_.notes()} {
    if (simulator_.plans().size() > 1)
      throw Error("--matrix", "a matrix is for one communicator, and NCCL_TESTS_SPLIT makes several");
    if (plan().size() == 1) throw Error("--matrix", "the job has one rank, and so nobody to send to");
    if (largest() == Bytes()) throw Error("--matrix", "every entry is 0 bytes, so nothing is sent");
    sum_up();
  }

  MatrixResult run(bool explained) && {
    // An even matrix is an alltoall, and gets that one's answer. Its own run then only says who ends last.
    const bool is_even = std::ranges::min(matrix_.entries()) == largest();
    const MatrixCall call(planned_, simulator_.plans(), matrix_,
                          is_even ? Engine::Fast : planned_.options.engine);
    const UnevenTraffic& traffic = call.traffic();
    const UnevenRun& run = call.run();
    result_.row = is_even ? simulator_.run(call.evenly()) : call.row(at_least_alltoall(call));
    result_.slowest_rank = run.slowest_rank();
    for (int index = 0; index < std::ssize(traffic.transfers); ++index) {
      const Duration end = result_.row.time * (run.span(index).end / run.end());
      for (const Rank rank : {traffic.transfers[index].from, traffic.transfers[index].to})
        result_.ranks[rank].end = std::max(result_.ranks[rank].end, end);
    }
    if (run.leaves_out_pauses() && !is_even) {
      result_.notes.warn("pauses-left-out",
                         "so large a matrix is timed without the pauses of a fabric that lacks congestion "
                         "control, and may be slower; --engine replay has them");
    }
    add_notes();
    if (explained) explain(call);
    return std::move(result_);
  }

 private:
  [[nodiscard]] const Plan& plan() const { return simulator_.plans().front(); }
  [[nodiscard]] Bytes largest() const { return std::ranges::max(matrix_.entries()); }

  void sum_up() {
    for (Rank rank = 0; rank < plan().size(); ++rank) {
      MatrixRank& sums = result_.ranks.emplace_back(MatrixRank{rank, plan().ranks[rank]});
      for (Rank peer = 0; peer < plan().size(); ++peer) {
        if (peer == rank) continue;
        sums.sent = sums.sent + matrix_.at(rank, peer);
        sums.received = sums.received + matrix_.at(peer, rank);
      }
      most_buffered_ = std::max(most_buffered_, sums.sent + sums.received + matrix_.at(rank, rank) * 2);
    }
  }

  /// An alltoall keeps all ranks in step, which costs a few percent. More bytes must not be faster, so a
  /// matrix takes as long as the alltoall that it contains. A network hides what a rank copies to itself.
  [[nodiscard]] Duration at_least_alltoall(const MatrixCall& call) const {
    Bytes least = kLargestMatrixEntry;
    for (Rank from = 0; from < plan().size(); ++from) {
      for (Rank to = 0; to < plan().size(); ++to) {
        if (from != to || plan().domains.size() == 1) least = std::min(least, matrix_.at(from, to));
      }
    }
    const auto alltoall = [this](Bytes entry) {
      return simulator_.run({Collective::AllToAll, entry * plan().size()}).time;
    };
    const Duration contained = least > Bytes() ? alltoall(least) : Duration();
    if (contained <= call.time()) return call.time();
    // NCCL sends larger entries in larger steps, which can be faster.
    const Bytes mean(std::llround(call.mean_sent() / (plan().size() - 1)));
    return std::clamp(alltoall(mean), call.time(), contained);
  }

  void add_notes() {
    Notes& notes = result_.notes;
    if (const Bytes memory = planned_.scenario.node.gpu.memory; most_buffered_ > memory) {
      notes.warn("size-above-memory",
                 fmt::format("a rank sends and receives {}, which would not fit into its {}",
                             format_size(most_buffered_), format_size(memory)));
    }
    warn_of_unmeasured_paths(result_.row.errors, notes);
    set_aside_idle_paths(result_.row.errors, notes);
  }

  [[nodiscard]] std::string node_name(int node) const {
    const std::vector<std::string> hosts = job_hosts(planned_.scenario);
    return node < std::ssize(hosts) ? hosts[node] : fmt::format("node {}", node);
  }

  void explain(const MatrixCall& call) {
    const UnevenRun& run = call.run();
    Notes& notes = result_.notes;
    const Duration time = result_.row.time;
    const MatrixRank& slowest = result_.ranks[result_.slowest_rank];
    notes.conclude(
        "slowest-rank",
        fmt::format("The last to end is rank {} (gpu{} of {}). It sends {} and receives {}; the mean is {}.",
                    slowest.rank, slowest.gpu.gpu, node_name(slowest.gpu.node), format_size(slowest.sent),
                    format_size(slowest.received), format_size(Bytes(std::llround(call.mean_sent())))));

    const Accounting& accounting = result_.accounting = run.account(time);
    const Bottleneck& limit = accounting.bottleneck;
    const bool is_link = limit.kind != ResourceKind::Latency && !accounting.links.empty() &&
                         std::ranges::any_of(accounting.links, [&](const LinkLoad& load) {
                           return load.link.where == limit.where;
                         });
    const double share = is_link ? accounting.links.front().utilization
                                 : std::max(accounting.block_utilization, accounting.latency_share);
    notes.conclude("matrix-limit",
                   fmt::format("The limit is {}{}: {:.0f}% of the time.", limit.where,
                               limit.node < 0 ? "" : " on " + node_name(limit.node), 100 * share));

    const std::vector<int> path = run.critical_path();
    const auto duration = [&](int transfer) { return run.span(transfer).end - run.span(transfer).start; };
    const int longest = std::ranges::max(path, {}, duration);
    const UnevenTransfer& transfer = call.traffic().transfers[longest];
    notes.conclude(
        "longest-transfer",
        fmt::format(
            "{} the {} from rank {} to rank {}, which takes {:.0f}% of the time.",
            path.size() == 1
                ? "The last transfer is"
                : fmt::format(
                      "It ends a chain of {} transfers that wait for their thread blocks. The longest is",
                      path.size()),
            format_size(matrix_.at(transfer.from, transfer.to)), transfer.from, transfer.to,
            100 * (duration(longest) / std::max(time, run.end()))));

    constexpr double kWorthSaying = 0.95;
    if (const Duration even = simulator_.run(call.evenly()).time; even < time * kWorthSaying) {
      notes.conclude(
          "even-is-faster",
          fmt::format("The same bytes, spread evenly over all pairs, would take {:.1f} us: {:.0f}% less.",
                      even.us(), 100 * (1 - even / time)));
    }
  }

  const TrafficMatrix& matrix_;
  Simulator simulator_;
  PlannedSystem planned_;
  MatrixResult result_;
  /// The buffers of any rank's sends and receives.
  Bytes most_buffered_;
};

}  // namespace

MatrixResult simulate_matrix(const Scenario& scenario, const TrafficMatrix& matrix, const Options& options,
                             bool explained) {
  return MatrixSimulation(scenario, matrix, options).run(explained);
}

}  // namespace collsim::detail
