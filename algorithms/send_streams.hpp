// The two streams of a transfer on NCCL's send/receive channels: the sender's block, and the receiver's.
#pragma once

#include <utility>

#include "algorithms/streams.hpp"
#include "planner/plan.hpp"

namespace collsim::detail {

/// What shares the thread block at one end of a transfer. Fractions stand for a mean over blocks or over
/// time.
struct BlockLoad {
  /// The turns among which its warps are dealt.
  float dealt = 1;
  /// The transfers under way in this one's direction, itself included, and in the other.
  float alike = 1;
  float opposite = 0;
  /// The block also has the other direction of this turn, which takes half of the turn's warps.
  bool both_ways = false;
};

struct SendExchange {
  Copy sending;
  Copy receiving;
  BlockLoad sender;
  BlockLoad receiver;
  /// The sends of the block that leave its domain.
  int networked = 0;
  /// The network transfers that a proxy has under way, over all blocks.
  int per_proxy = 1;
};

/// What the sender and the receiver copy. `direct` is as in Schedule::is_direct.
std::pair<Copy, Copy> send_copies(const Plan& plan, Rank from, Rank to, bool direct);

/// Each of `from` sends to the rank at its own index in `to`.
void add_send_streams(const Plan& plan, const SendExchange& exchange, Ranks from, Ranks to, Streams& streams);

}  // namespace collsim::detail
