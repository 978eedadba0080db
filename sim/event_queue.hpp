#pragma once

#include <cstdint>
#include <limits>
#include <vector>

namespace collsim::detail::sim {

using EventId = std::uint32_t;

/// A heap that holds each event at most once, and can move it to another time. Of simultaneous events, the
/// lowest comes first.
class EventQueue {
 public:
  explicit EventQueue(EventId ids) : positions_(ids, kAbsent) {}

  [[nodiscard]] bool empty() const { return heap_.empty(); }
  [[nodiscard]] double next_time() const { return heap_.front().time; }

  void set(EventId id, double time) {
    if (positions_[id] == kAbsent) {
      positions_[id] = static_cast<std::uint32_t>(heap_.size());
      heap_.emplace_back();
    }
    const Event event{time, id};
    const std::size_t risen = rise(positions_[id], event);
    place(risen == positions_[id] ? sink(risen, event) : risen, event);
  }

  EventId pop() {
    const EventId id = heap_.front().id;
    const Event last = heap_.back();
    heap_.pop_back();
    if (!heap_.empty()) place(sink(0, last), last);
    positions_[id] = kAbsent;
    return id;
  }

 private:
  static constexpr std::uint32_t kAbsent = std::numeric_limits<std::uint32_t>::max();
  struct Event {
    double time = 0;
    EventId id = 0;
    [[nodiscard]] bool before(const Event& other) const {
      return time < other.time || (time == other.time && id < other.id);
    }
  };

  void place(std::size_t position, const Event& event) {
    heap_[position] = event;
    positions_[event.id] = static_cast<std::uint32_t>(position);
  }

  std::size_t rise(std::size_t hole, const Event& event) {
    for (; hole > 0 && event.before(heap_[(hole - 1) / 2]); hole = (hole - 1) / 2)
      place(hole, heap_[(hole - 1) / 2]);
    return hole;
  }

  std::size_t sink(std::size_t hole, const Event& event) {
    for (std::size_t child = 2 * hole + 1; child < heap_.size(); child = 2 * hole + 1) {
      // No branch on which child is earlier: it could not be predicted.
      if (child + 1 < heap_.size()) child += static_cast<std::size_t>(heap_[child + 1].before(heap_[child]));
      if (!heap_[child].before(event)) break;
      place(hole, heap_[child]);
      hole = child;
    }
    return hole;
  }

  std::vector<Event> heap_;
  std::vector<std::uint32_t> positions_;
};

}  // namespace collsim::detail::sim
