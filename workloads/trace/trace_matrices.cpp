#include "workloads/trace/trace_matrices.hpp"

#include <algorithm>
#include <cmath>

namespace collsim::detail {
namespace {

double mean_of_others(const std::vector<Bytes>& parts, Rank member) {
  double sum = -parts[member].as_double();
  for (const Bytes part : parts) sum += part.as_double();
  return sum / static_cast<double>(parts.size() - 1);
}

}  // namespace

TrafficMatrix alltoall_matrix(const MemberTraffic& own) {
  TrafficMatrix matrix(static_cast<int>(own.sent.size()));
  const double sent = mean_of_others(own.sent, own.member);
  const double received = mean_of_others(own.received, own.member);
  // If an entry is the product of a sender's and a receiver's weight, the part that the member keeps tells
  // how it compares with the others. That part alone is too unsure to leave the range of the two means.
  const double kept = std::max(own.sent[own.member].as_double(), 1.0);
  const double usual = std::clamp(sent * received / kept, std::min(sent, received), std::max(sent, received));
  for (Rank from = 0; from < matrix.ranks(); ++from) {
    for (Rank to = 0; to < matrix.ranks() && usual > 0; ++to) {
      const double entry =
          usual * (own.received[from].as_double() / received) * (own.sent[to].as_double() / sent);
      matrix.at(from, to) = Bytes(std::llround(std::min(entry, kLargestMatrixEntry.as_double())));
    }
  }
  for (Rank peer = 0; peer < matrix.ranks(); ++peer) {
    matrix.at(peer, own.member) = own.received[peer];
    if (peer != own.member || own.sent[peer] > Bytes()) matrix.at(own.member, peer) = own.sent[peer];
  }
  return matrix;
}

TrafficMatrix sends_matrix(const MemberTraffic& own) {
  TrafficMatrix matrix(static_cast<int>(own.sent.size()));
  std::vector<Rank> involved;
  for (Rank rank = 0; rank < matrix.ranks(); ++rank) {
    if (rank == own.member || own.sent[rank] > Bytes() || own.received[rank] > Bytes())
      involved.push_back(rank);
  }
  std::vector<bool> busy(matrix.ranks());
  const auto add_copy = [&](int shift) {
    if (std::ranges::any_of(involved, [&](Rank rank) { return busy[rank + shift]; })) return;
    for (const Rank peer : involved) {
      busy[peer + shift] = true;
      matrix.at(peer + shift, own.member + shift) = own.received[peer];
      if (own.sent[peer] > Bytes()) matrix.at(own.member + shift, peer + shift) = own.sent[peer];
    }
  };
  add_copy(0);
  for (int shift = -involved.front(); involved.back() + shift < matrix.ranks(); ++shift) add_copy(shift);
  return matrix;
}

}  // namespace collsim::detail
