#include "analysis/matrix/matrix.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "algorithms/matrix_sends.hpp"
#include "analysis/note_weights.hpp"
#include "core/error.hpp"
#include "core/quantities.hpp"
#include "core/text.hpp"
#include "models/host/launches.hpp"
#include "predict/interval/error_model.hpp"
#include "predict/method.hpp"
#include "predict/shape_of.hpp"
#include "predict/uneven/uneven_run.hpp"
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
    const UnevenTraffic traffic = matrix_sends(plan(), matrix_, [this](const Choice& choice) {
      return shape_of(planned_.job(0), planned_.scenario, planned_.options.parameters, plan(), evenly(),
                      choice);
    });
    // An even matrix is an alltoall, and gets that one's answer. Its own run then only says who ends last.
    const bool is_even = std::ranges::min(matrix_.entries()) == largest();
    const UnevenRun run(planned_, traffic, is_even ? Engine::Fast : planned_.options.engine);
    result_.row = is_even ? simulator_.run(evenly()) : row_of(run);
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
    if (explained) explain(traffic, run);
    return std::move(result_);
  }

 private:
  [[nodiscard]] const Plan& plan() const { return simulator_.plans().front(); }
  [[nodiscard]] Bytes largest() const { return std::ranges::max(matrix_.entries()); }
  /// The alltoall that moves as much.
  [[nodiscard]] Operation evenly() const { return {Collective::AllToAll, mean_size_}; }

  void sum_up() {
    double all = 0;
    for (Rank rank = 0; rank < plan().size(); ++rank) {
      MatrixRank& sums = result_.ranks.emplace_back(MatrixRank{rank, plan().ranks[rank]});
      int calls = 0;
      for (Rank peer = 0; peer < plan().size(); ++peer) {
        calls += (matrix_.at(rank, peer) > Bytes() ? 1 : 0) + (matrix_.at(peer, rank) > Bytes() ? 1 : 0);
        if (peer == rank) continue;
        sums.sent = sums.sent + matrix_.at(rank, peer);
        sums.received = sums.received + matrix_.at(peer, rank);
      }
      most_calls_ = std::max(most_calls_, calls);
      most_buffered_ = std::max(most_buffered_, sums.sent + sums.received + matrix_.at(rank, rank) * 2);
      mean_sent_ += sums.sent.as_double() / plan().size();
      all += (sums.sent + matrix_.at(rank, rank)).as_double();
    }
    mean_size_ = Bytes(static_cast<std::int64_t>(std::ceil(all / plan().size())));
  }

  [[nodiscard]] Row row_of(const UnevenRun& run) const {
    const Parameters& parameters = planned_.options.parameters;
    const Job& job = planned_.job(0);
    // An alltoall makes two calls for each peer.
    const Duration launch = launch_time(parameters, job, Collective::AllToAll, (most_calls_ + 1) / 2, 1);
    Row row{.size = mean_size_,
            .time = time_per_iteration(parameters, job, launch, run.end()),
            .choice = choose(plan(), Collective::SendRecv, largest(), job.dtype),
            .engine = engine_of(run.method(), planned_.options.engine),
            .transfers = run.steps(),
            .method = run.method()};
    row.algbw = row.size / row.time;
    row.busbw = row.algbw * (mean_sent_ / row.size.as_double());
    add_interval(planned_, plan(), Collective::AllToAll, run.load(), row);
    return row;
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

  void explain(const UnevenTraffic& traffic, const UnevenRun& run) {
    Notes& notes = result_.notes;
    const Duration time = result_.row.time;
    const MatrixRank& slowest = result_.ranks[result_.slowest_rank];
    notes.conclude(
        "slowest-rank",
        fmt::format("The last to end is rank {} (gpu{} of {}). It sends {} and receives {}; the mean is {}.",
                    slowest.rank, slowest.gpu.gpu, node_name(slowest.gpu.node), format_size(slowest.sent),
                    format_size(slowest.received), format_size(Bytes(std::llround(mean_sent_)))));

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
    const UnevenTransfer& transfer = traffic.transfers[longest];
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
    if (const Duration even = simulator_.run(evenly()).time; even < time * kWorthSaying) {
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
  /// Per rank, with and without what it sends to itself.
  Bytes mean_size_;
  double mean_sent_ = 0;
  /// Of any rank: its sends and receives, and their buffers.
  int most_calls_ = 0;
  Bytes most_buffered_;
};

}  // namespace

MatrixResult simulate_matrix(const Scenario& scenario, const TrafficMatrix& matrix, const Options& options,
                             bool explained) {
  return MatrixSimulation(scenario, matrix, options).run(explained);
}

}  // namespace collsim::detail
