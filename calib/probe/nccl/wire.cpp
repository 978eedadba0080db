#include "wire.hpp"

#include <algorithm>
#include <cstdint>

namespace probe {
namespace {

/// LL pairs four bytes of data with their flag, and the GPU must never see half of such a word.
void copy_by_words(void* target, const void* source, std::size_t bytes) {
  std::copy_n(static_cast<const std::uint64_t*>(source), (bytes + 7) / 8,
              static_cast<volatile std::uint64_t*>(target));
}

}  // namespace

double Wire::carry(WireNic& from, WireNic& to, std::size_t bytes, double now) {
  const std::lock_guard lock(mutex_);
  const double start = std::max({now, from.sends_until, to.receives_until});
  from.sends_until = to.receives_until = start + static_cast<double>(bytes) / bytes_per_us_;
  return from.sends_until + latency_;
}

WireConnection::Message& WireConnection::offer(void* target, double now) {
  Message& message = messages_[offered_ % messages_.size()];
  message.target = target;
  message.offer_arrives = now + wire_.latency();
  message.arrives = message.acknowledged = Message::kNever;
  ++offered_;
  return message;
}

WireConnection::Message* WireConnection::send(const void* source, std::size_t bytes, double now) {
  Message& message = messages_[sent_ % messages_.size()];
  if (sent_ == offered_ || now < message.offer_arrives) return nullptr;
  ++sent_;
  message.source = source;
  message.bytes = bytes;
  message.arrives = wire_.carry(from_, to_, bytes, now);
  return &message;
}

bool WireConnection::receive(Message& message, double now) const {
  if (now < message.arrives) return false;
  if (message.target != nullptr) copy_by_words(message.target, message.source, message.bytes);
  message.acknowledged = message.arrives + wire_.latency();
  return true;
}

}  // namespace probe
