// An emulated network of known rate and latency: one NIC for each node, on a switch that never blocks.
//
// It keeps the order of NCCL's InfiniBand transport. The receiver offers a buffer, the sender may write once
// that offer has crossed, and its own buffer is free once the acknowledgement is back. A message's times are
// fixed when it is sent, so the wire needs no thread. All times are in microseconds.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <limits>
#include <mutex>

namespace probe {

/// A NIC passes whole messages, in the order in which they were sent.
struct WireNic {
  double sends_until = 0;
  double receives_until = 0;
};

class Wire {
 public:
  Wire(double gbits, double latency) : bytes_per_us_(gbits * 125), latency_(latency) {}

  [[nodiscard]] double latency() const { return latency_; }
  /// Books both NICs, and returns when the last byte arrives.
  double carry(WireNic& from, WireNic& to, std::size_t bytes, double now);

 private:
  double bytes_per_us_;
  double latency_;
  std::mutex mutex_;
};

/// One way between two NICs. One thread may send while another receives.
class WireConnection {
 public:
  /// Several times what NCCL has under way on a connection.
  static constexpr std::size_t kMostUnderWay = 64;

  struct Message {
    static constexpr double kNever = std::numeric_limits<double>::infinity();
    const void* source = nullptr;
    void* target = nullptr;
    std::size_t bytes = 0;
    double offer_arrives = kNever;
    std::atomic<double> arrives = kNever;
    std::atomic<double> acknowledged = kNever;
  };

  WireConnection(Wire& wire, WireNic& from, WireNic& to) : wire_(wire), from_(from), to_(to) {}

  /// A null `target` takes the message's time, but not its bytes.
  Message& offer(void* target, double now);
  /// Null until the offer for it has arrived.
  Message* send(const void* source, std::size_t bytes, double now);
  /// Whether it has arrived. Its bytes are then at the target, and the acknowledgement is on its way.
  bool receive(Message& message, double now) const;

 private:
  Wire& wire_;
  WireNic& from_;
  WireNic& to_;
  std::array<Message, kMostUnderWay> messages_;
  std::atomic<std::size_t> offered_ = 0;
  std::size_t sent_ = 0;
};

}  // namespace probe
