#include "predict/uneven/matrix_call.hpp"

#include <algorithm>
#include <cmath>

#include "algorithms/matrix_sends.hpp"
#include "models/host/launches.hpp"
#include "predict/method.hpp"
#include "predict/shape_of.hpp"

namespace collsim::detail {

MatrixCall::MatrixCall(const PlannedSystem& system, std::span<const Plan> plans, const TrafficMatrix& matrix,
                       Engine asked)
    : system_(system),
      plan_(plans.front()),
      sums_(sums_of(matrix)),
      traffic_(traffic_of(plans, matrix)),
      run_(system, traffic_, asked) {}

MatrixCall::Sums MatrixCall::sums_of(const TrafficMatrix& matrix) {
  Sums sums{.largest = std::ranges::max(matrix.entries())};
  double all = 0;
  for (Rank rank = 0; rank < matrix.ranks(); ++rank) {
    int calls = 0;
    Bytes sent;
    for (Rank peer = 0; peer < matrix.ranks(); ++peer) {
      calls += (matrix.at(rank, peer) > Bytes() ? 1 : 0) + (matrix.at(peer, rank) > Bytes() ? 1 : 0);
      if (peer != rank) sent = sent + matrix.at(rank, peer);
    }
    sums.most_calls = std::max(sums.most_calls, calls);
    sums.mean_sent += sent.as_double() / matrix.ranks();
    all += (sent + matrix.at(rank, rank)).as_double();
  }
  sums.mean_size = Bytes(static_cast<std::int64_t>(std::ceil(all / matrix.ranks())));
  return sums;
}

UnevenTraffic MatrixCall::traffic_of(std::span<const Plan> plans, const TrafficMatrix& matrix) const {
  const auto sends_of = [&](const Plan& plan) {
    return matrix_sends(plan, matrix, [&](const Choice& choice) {
      return shape_of(system_.job(0), system_.scenario, system_.options.parameters, plan, evenly(), choice);
    });
  };
  UnevenTraffic all = sends_of(plans.front());
  for (const Plan& plan : plans.subspan(1)) {
    UnevenTraffic own = sends_of(plan);
    std::ranges::move(own.schedules, std::back_inserter(all.schedules));
    const auto renumber = [&](GateId& gate) { gate += gate == kNoGate ? 0 : all.gates; };
    for (UnevenTransfer& transfer : own.transfers) {
      std::ranges::for_each(transfer.after, renumber);
      std::ranges::for_each(transfer.before, renumber);
      all.transfers.push_back(transfer);
    }
    all.gates += own.gates;
  }
  return all;
}

Duration MatrixCall::time() const {
  const Parameters& parameters = system_.options.parameters;
  const Job& job = system_.job(0);
  // An alltoall makes two calls for each peer.
  const Duration launch = launch_time(parameters, job, Collective::AllToAll, (sums_.most_calls + 1) / 2, 1);
  return time_per_iteration(parameters, job, launch, run_.end());
}

Row MatrixCall::row(Duration taking) const {
  Row row{.size = sums_.mean_size,
          .time = taking,
          .choice = choose(plan_, Collective::SendRecv, sums_.largest, system_.job(0).dtype),
          .engine = engine_of(run_.method(), system_.options.engine),
          .transfers = run_.steps(),
          .method = run_.method()};
  row.algbw = row.size / row.time;
  row.busbw = row.algbw * (sums_.mean_sent / row.size.as_double());
  add_interval(system_, plan_, Collective::AllToAll, run_.load(), row);
  return row;
}

}  // namespace collsim::detail
