#pragma once

#include <cstdint>

#include "core/units.hpp"

namespace collsim::detail {

/// Bytes [begin, end) of a collective's buffer.
struct Range {
  std::int64_t begin = 0;
  std::int64_t end = 0;
  [[nodiscard]] Range shifted(Bytes offset) const { return {begin + offset.count(), end + offset.count()}; }
};

/// How NCCL cuts a span of the buffer: over channels, then into loops of `parts` chunks, which shrink
/// evenly for the last loop. Each stream sends `hops` chunks a loop, each in `slices` steps.
struct Chunking {
  Bytes span;
  int channels = 1;
  Bytes chunk;
  int parts = 1;
  int hops = 1;
  int slices = 1;
  /// What each channel but the last gets. Zero for equal shares.
  Bytes share;
  /// Each loop ends with the block's copying one more chunk into place.
  bool closes = false;
  /// If not zero, a channel works through passes of at most this many bytes, and each ends before the next.
  Bytes pass;

  [[nodiscard]] Bytes per_channel() const {
    return share > Bytes() ? share : Bytes(divide_up(span.count(), channels));
  }
  /// The last channel, as if it were the only one.
  [[nodiscard]] Chunking last_channel() const {
    Chunking last = *this;
    last.share = span - per_channel() * (channels - 1);
    return last;
  }
  [[nodiscard]] std::int64_t full_loops() const { return per_channel() / (chunk * parts); }
  /// Zero if the full loops cover everything.
  [[nodiscard]] Bytes last_chunk() const {
    return Bytes(divide_up((per_channel() - chunk * parts * full_loops()).count(), parts));
  }
  [[nodiscard]] Bytes slice_of(Bytes whole) const { return Bytes(divide_up(whole.count(), slices)); }
  [[nodiscard]] std::int64_t steps_per_loop() const { return std::int64_t{hops} * slices; }
  [[nodiscard]] std::int64_t steps() const {
    return (full_loops() + (last_chunk() > Bytes() ? 1 : 0)) * steps_per_loop();
  }
  [[nodiscard]] int hop(std::int64_t step) const { return static_cast<int>(step / slices % hops); }

  /// What a step carries of one part of its loop.
  [[nodiscard]] Range range(int channel, std::int64_t step, int part = 0) const;
};

}  // namespace collsim::detail
