// One channel of an algorithm as persistent streams. Its size grows with the ranks, never with the data.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <vector>

#include "core/vocabulary.hpp"

namespace collsim::detail {

/// In threads.
inline constexpr int kWarp = 32;
inline constexpr int kFullBlock = 20 * kWarp;

using StreamId = std::uint32_t;
using Ranks = std::span<const Rank>;

/// Step k needs step k - lag of `stream`, which can be at most `window` steps ahead.
struct StreamWait {
  StreamId stream = 0;
  int lag = 0;
  int window = kBufferSteps;
};

enum class Medium : std::uint8_t {
  /// Each rank copies within its own memory.
  Local,
  /// Every source sends to every destination over their connection.
  Connections,
  /// The NVSwitch sums what the sources hold for one destination, or copies one source's data to all.
  SwitchReduce,
  SwitchMulticast,
  /// The network's switches combine what the sources send, and return it to them.
  Sharp,
};

/// What a group of threads does with each byte: it loads from some places, sums, and stores to others.
struct Copy {
  /// Loads from the user's buffers, and from connections' buffers.
  double inputs = 0;
  double receives = 0;
  /// Stores to the user's buffer, and to connections' buffers.
  double outputs = 0;
  double sends = 0;

  constexpr Copy operator+(const Copy& other) const {
    return {inputs + other.inputs, receives + other.receives, outputs + other.outputs, sends + other.sends};
  }
  constexpr Copy operator*(double times) const {
    return {inputs * times, receives * times, outputs * times, sends * times};
  }
  bool operator==(const Copy&) const = default;
};

/// Copies are sums of these, as NCCL's recvReduceSend is kInput + kReceive + kSend.
inline constexpr Copy kInput{.inputs = 1};
inline constexpr Copy kReceive{.receives = 1};
inline constexpr Copy kOutput{.outputs = 1};
inline constexpr Copy kSend{.sends = 1};

struct Stream {
  Medium medium = Medium::Connections;
  /// Each source sends only to the destination at its own index. A rank is listed once for each transfer.
  bool paired = false;
  /// The threads that serve it. None where the NIC sends what an earlier stream left in its buffer.
  int threads = 0;
  /// What they do for each slice, and how many slices that is per step.
  Copy copy;
  double work = 1;
  /// The separate copies, one after the other, that make up a step.
  int parts = 1;
  /// What the other threads of their block do per step, in slices.
  Copy beside;
  /// In a ring, the step after each loop's last hop, and how many hops share it.
  Copy closing;
  int hops = 1;
  /// The thread blocks of each rank that do all this.
  double blocks = 1;
  /// Slices per step on each path, and for Sharp on the way back.
  int slices = 1;
  int returned_slices = 1;
  /// The steps that a NIC's send buffer holds.
  int slots = kBufferSteps;
  /// It cannot begin before its peer's kernel runs, and has sent the address of the user's buffer.
  bool rendezvous = false;
  /// Its receiver is busy with it until a call ends, so over a network the next call waits for a new offer.
  bool awaits_offer = false;
  /// The ranks first pass a barrier, at which they exchange a flag.
  bool after_barrier = false;
  /// Its loads go out to the sources, and wait for the way there and back.
  bool pulls = false;
  /// False where the same threads pass each byte straight on in the next stream, with no flag between.
  bool signals = true;
  /// Network messages that a rank's proxy posts together with each step.
  int messages = 1;
  /// The algorithm's own note of what the stream is for, and of which head, rank or round.
  int stage = 0;
  int index = 0;
  bool operator==(const Stream&) const = default;
};

/// Sets each one's `beside` to the work of the others.
void share_one_block(std::initializer_list<Stream*> streams);

class Streams {
 public:
  /// A wait without lag must name an earlier stream.
  StreamId add(const Stream& stream, Ranks from, Ranks to, std::span<const StreamWait> waits = {});
  StreamId add(const Stream& stream, Rank from, Rank to, std::span<const StreamWait> waits = {}) {
    return add(stream, {&from, 1}, {&to, 1}, waits);
  }
  void clear();

  [[nodiscard]] StreamId size() const { return static_cast<StreamId>(entries_.size()); }
  [[nodiscard]] const Stream& operator[](StreamId id) const { return entries_[id].stream; }
  [[nodiscard]] Ranks from(StreamId id) const { return ranks(entries_[id].from, entries_[id].to); }
  [[nodiscard]] Ranks to(StreamId id) const { return ranks(entries_[id].to, entries_[id].end); }
  [[nodiscard]] std::span<const StreamWait> waits(StreamId id) const {
    return {waits_.data() + entries_[id].first_wait, waits_.data() + entries_[id].end_wait};
  }

 private:
  struct Entry {
    Stream stream;
    std::size_t from, to, end, first_wait, end_wait;
  };
  [[nodiscard]] Ranks ranks(std::size_t begin, std::size_t end) const {
    return {ranks_.data() + begin, end - begin};
  }

  std::vector<Entry> entries_;
  std::vector<Rank> ranks_;
  std::vector<StreamWait> waits_;
};

/// A wait on just that stream.
inline std::array<StreamWait, 1> after(StreamId stream) { return {{{stream}}}; }

}  // namespace collsim::detail
