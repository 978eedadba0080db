// The order in which a rank visits its peers with sends, and the channels that serve them.
#pragma once

#include <vector>

#include "planner/plan.hpp"

namespace collsim::detail {

struct ChannelRules;

/// A thread block serves this many sends, and as many receives, at a time.
inline constexpr int kSendsPerBatch = 8;

/// Ranks form groups, which are the domains or parts of them. In each turn, every rank sends to the group at
/// one distance, and there to the place that is a number of steps from its own.
class SendOrder {
 public:
  SendOrder() = default;
  SendOrder(const Plan& plan, const ChannelRules& rules);

  [[nodiscard]] int turns() const { return static_cast<int>(distances_.size()) * width_; }
  /// kNoRank where a smaller group has nobody in that place.
  [[nodiscard]] Rank receiver(int turn, Rank sender) const { return peer(turn, sender, 1); }
  [[nodiscard]] Rank sender(int turn, Rank receiver) const { return peer(turn, receiver, -1); }
  /// Of `lanes` equal sets of channels, the one that carries the turn's transfers.
  [[nodiscard]] int lane(int turn, int lanes) const;
  /// Whether a block serves `turn` together with those of `batch`, which came before it.
  [[nodiscard]] bool joins(int turn, const std::vector<int>& batch) const;
  /// The channel of one part of a transfer.
  [[nodiscard]] int channel(Rank from, Rank to, int part) const;

 private:
  struct Seat {
    int group = 0;
    int place = 0;
  };

  void seat_ranks(const Plan& plan, const ChannelRules& rules);
  [[nodiscard]] Rank peer(int turn, Rank rank, int direction) const;

  int channels_ = 1;
  bool adjacent_parts_ = false;
  bool aligned_batches_ = false;
  /// The places of a group.
  int width_ = 1;
  std::vector<Seat> seats_;
  /// Group by group.
  std::vector<Rank> seated_;
  /// In the order of the turns.
  std::vector<int> distances_;
  std::vector<int> steps_;
  /// By distance and by steps. Their sum picks a transfer's first channel.
  std::vector<int> distance_bases_;
  std::vector<int> step_bases_;
};

}  // namespace collsim::detail
