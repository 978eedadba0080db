#include "workloads/uneven_call.hpp"

#include <algorithm>

#include "predict/uneven/matrix_call.hpp"

namespace collsim::detail {

UnevenCall time_uneven_call(const PlannedSystem& system, std::span<const Plan> plans,
                            const TrafficMatrix& matrix, std::optional<Rank> seen_from) {
  const MatrixCall call(system, plans, matrix, system.options.engine);
  const UnevenRun& run = call.run();
  Duration own_end;
  Bytes largest;
  for (int index = 0; index < std::ssize(call.traffic().transfers); ++index) {
    const UnevenTransfer& transfer = call.traffic().transfers[index];
    largest = std::max(largest, transfer.bytes);
    if (!seen_from || transfer.from == seen_from || transfer.to == seen_from)
      own_end = std::max(own_end, run.span(index).end);
  }
  Row row = call.row();
  const double share = own_end / run.end();
  row.time = row.time * share;
  row.interval = {row.interval.lower * share, row.interval.upper * share};
  // The mean over all ranks would hide how fast the few that send are.
  if (seen_from) {
    Bytes sent;
    Bytes received;
    for (Rank peer = 0; peer < matrix.ranks(); ++peer) {
      if (peer == *seen_from) continue;
      sent = sent + matrix.at(*seen_from, peer);
      received = received + matrix.at(peer, *seen_from);
    }
    row.busbw = std::max(sent, received) / row.time;
  }
  return {row, {row.time, run.link_times(), largest / row.time}};
}

}  // namespace collsim::detail
