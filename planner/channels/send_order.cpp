#include "planner/channels/send_order.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "planner/paths/path_table.hpp"
#include "planner/releases/release.hpp"

namespace collsim::detail {
namespace {

/// 0, 1, 3, 6, 10 and so on, which modulo a power of two meet every number once.
std::vector<int> triangular_order(int count) {
  const int period = static_cast<int>(std::bit_ceil(static_cast<unsigned>(count)));
  std::vector<int> order;
  for (int added = 0, number = 0; added < period; number = (number + ++added) % period) {
    if (number < count) order.push_back(number);
  }
  return order;
}

/// Outwards in both directions, from 0 and from the opposite side.
std::vector<int> alternating_order(int count) {
  std::vector<int> order;
  std::vector<bool> taken(count);
  for (int away = 0; std::ssize(order) < count; ++away) {
    for (const int signed_number : {away, -away, count / 2 - away, away - count / 2}) {
      const int number = (signed_number + count) % count;
      if (!taken[number]) order.push_back(number);
      taken[number] = true;
    }
  }
  return order;
}

int wrapped(int index, int count) {
  return index < 0 ? index + count : (index >= count ? index - count : index);
}

}  // namespace

SendOrder::SendOrder(const Plan& plan, const ChannelRules& rules)
    : channels_(plan.p2p_channels),
      adjacent_parts_(rules.adjacent_send_parts),
      aligned_batches_(rules.aligns_send_batches) {
  using enum ChannelRules::Peers;
  seat_ranks(plan, rules);
  const int groups = static_cast<int>(seated_.size()) / width_;
  distances_ = rules.peers == Alternating ? alternating_order(groups) : triangular_order(groups);
  steps_ = triangular_order(width_);
  if (rules.peers != Triangular) std::ranges::sort(steps_);

  const auto batches = static_cast<int>(divide_up(width_, kSendsPerBatch));
  distance_bases_.resize(groups);
  for (int index = 0; index < groups; ++index)
    distance_bases_[distances_[index]] = rules.peers == Alternating ? distances_[index] : index * batches;
  step_bases_.resize(width_);
  for (int index = 0; index < width_; ++index) step_bases_[steps_[index]] = index / kSendsPerBatch;
}

void SendOrder::seat_ranks(const Plan& plan, const ChannelRules& rules) {
  using enum ChannelRules::Peers;
  int largest = 1;
  int divisor = kSendsPerBatch;
  for (const Domain& domain : plan.domains) {
    largest = std::max(largest, static_cast<int>(domain.ranks.size()));
    divisor = std::gcd(divisor, static_cast<int>(domain.ranks.size()));
  }
  width_ = rules.peers == TriangularInGroups ? divisor : largest;
  if (rules.peers == Triangular && largest * std::ssize(plan.domains) != plan.size()) {
    // Unequal domains count as one.
    width_ = plan.size();
    seated_.resize(width_);
    std::iota(seated_.begin(), seated_.end(), 0);
  } else {
    for (const Domain& domain : plan.domains) {
      seated_.insert(seated_.end(), domain.ranks.begin(), domain.ranks.end());
      seated_.resize(divide_up(std::ssize(seated_), width_) * width_, kNoRank);
    }
  }
  seats_.resize(plan.size());
  for (int seat = 0; seat < std::ssize(seated_); ++seat) {
    if (seated_[seat] != kNoRank) seats_[seated_[seat]] = {seat / width_, seat % width_};
  }
}

Rank SendOrder::peer(int turn, Rank rank, int direction) const {
  const Seat seat = seats_[rank];
  const int group =
      wrapped(seat.group + direction * distances_[turn / width_], static_cast<int>(distances_.size()));
  return seated_[group * width_ + wrapped(seat.place + direction * steps_[turn % width_], width_)];
}

int SendOrder::lane(int turn, int lanes) const {
  return (distance_bases_[distances_[turn / width_]] + step_bases_[steps_[turn % width_]]) % lanes;
}

bool SendOrder::joins(int turn, const std::vector<int>& batch) const {
  return aligned_batches_ ? turn / kSendsPerBatch == batch.front() / kSendsPerBatch
                          : batch.size() < kSendsPerBatch;
}

int SendOrder::channel(Rank from, Rank to, int part) const {
  const int distance = wrapped(seats_[to].group - seats_[from].group, static_cast<int>(distances_.size()));
  const int base =
      distance_bases_[distance] + step_bases_[wrapped(seats_[to].place - seats_[from].place, width_)];
  // Reversing the bits of one of the two spreads both over the pool.
  const int channel =
      adjacent_parts_ ? reversed_bits(base, channels_) + part : base + reversed_bits(part, channels_);
  return channel % channels_;
}

}  // namespace collsim::detail
