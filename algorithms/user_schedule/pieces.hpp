// How MSCCL's interpreter cuts a size. It runs the whole schedule once for each piece of a chunk. Where
// chunks are smaller than a piece, a step puts as many of them into a message as fit.
#pragma once

#include <algorithm>

#include "planner/tuning/sizing.hpp"
#include "spec/user_schedule.hpp"

namespace collsim::detail {

struct Pieces {
  Pieces(const Plan& plan, Protocol protocol) : Pieces(step_payload(plan, protocol), protocol) {}
  /// `slot` is the payload of one of a buffer's slots.
  Pieces(Bytes slot, Protocol protocol)
      : messages_per_buffer(protocol == Protocol::Simple ? 2 : kBufferSteps),
        slices_per_message(protocol == Protocol::Simple ? 2 : 1),
        piece(slot * (kBufferSteps / messages_per_buffer)) {}

  /// A message takes this share of its connection's buffer, however small it is.
  int messages_per_buffer;
  /// Each slice is passed on by itself.
  int slices_per_message;
  Bytes piece;

  [[nodiscard]] int slices_per_buffer() const { return messages_per_buffer * slices_per_message; }
  [[nodiscard]] int chunks_per_message(Bytes chunk) const {
    return static_cast<int>(
        std::clamp<std::int64_t>(piece / std::max(chunk, Bytes(1)), 1, UserSchedule::kMostCount));
  }
  /// The first slice holds at least a 32nd of a full one, so a small message leaves the others empty.
  [[nodiscard]] int filled_slices(Bytes message) const {
    return message <= piece / slices_per_message / 32 ? 1 : slices_per_message;
  }
};

inline Bytes chunk_size(const UserSchedule& schedule, Bytes size) {
  return Bytes(divide_up(size.count(), schedule.chunks));
}

}  // namespace collsim::detail
