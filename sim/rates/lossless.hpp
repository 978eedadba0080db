// Rates in a lossless fabric without congestion control, where a jam spreads.
//
// All sending ports raise their rates together, each dividing its rate among its flows. When a link fills at
// the level r, its flows stop growing, and their bytes queue at the ends of the links that feed it. Once the
// buffer B of such a link is full, the link is paused for everyone. If the jam's flows can have W bytes under
// way on it, they keep the others waiting for the W - B that do not fit, so these stop growing at
//
//   r * W / (W - B),   or never if W <= B.
//
// A paused link is a jam in its turn, back to the senders.
//
// Take four hosts that each send 16 MiB to one port of 50 GB/s, through a link whose buffer holds 2 MiB. They
// get 12.5 GB/s each, and a bystander on that link 12.9. With 256 KiB each, the bystander loses nothing.
#pragma once

#include <optional>
#include <vector>

#include "sim/event_queue.hpp"
#include "sim/rates/max_min.hpp"

namespace collsim::detail::sim {

/// Flows that stay inside their nodes keep their max-min rates.
class LosslessRates final : public RateModel {
 public:
  /// `windows`: by flow, the most bytes that it has under way. The graph must outlive the model.
  LosslessRates(const FlowGraph& graph, std::vector<Bytes> windows);

  void start(FlowId flow) override;
  void stop(FlowId flow) override;
  const std::vector<FlowId>& solve() override;
  [[nodiscard]] double rate(FlowId flow) const override {
    return flows_[flow].networked ? flows_[flow].rate : fair_.rate(flow);
  }
  [[nodiscard]] double steady_rate(FlowId flow) const override {
    return flows_[flow].networked ? 0 : fair_.steady_rate(flow);
  }

  /// The rate that it would have with congestion control.
  [[nodiscard]] double fair_rate(FlowId flow) const { return fair_.rate(flow); }
  /// The full link whose pauses hold the flow back, if any.
  [[nodiscard]] std::optional<LinkId> paused_by(FlowId flow) const { return flows_[flow].paused_by; }

 private:
  struct Sender {
    double copies = 1;
    /// Its rate at level 1.
    double speed = 0;
    double rate = 0;
    std::optional<LinkId> paused_by;
    bool networked = false;
    /// It is networked, or shares a link with one that is.
    bool counts = false;
    bool sending = false;
    bool listed = false;
    bool open = false;
    /// A jam holds it back, so all of its window waits in the fabric or before it.
    bool queued = false;
  };
  struct Link {
    /// A port that sends feeds, and is not fed.
    bool feeds = false;
    bool fed = false;
    bool outrun = false;
    std::vector<FlowId> users;
    double weight = 0;
    double spare = 0;
    /// Of its open users, at level 1.
    double growth = 0;
    double paused_at = 0;
    LinkId jam = 0;
    bool closed = false;
    /// Bytes on their way to the link that is being closed.
    double waiting = 0;

    [[nodiscard]] double full_at() const;
  };

  void fill();
  void open_links();
  void queue_link(LinkId id);
  void fix_rate(FlowId flow, double level);
  void close_link(LinkId id, double reached);
  void pause_feeders(LinkId id, double level, LinkId jam);

  const FlowGraph& graph_;
  std::vector<Bytes> windows_;
  MaxMinRates fair_;
  std::vector<Sender> flows_;
  std::vector<Link> links_;
  /// The flows that count and may be sending, and the links of the networked ones.
  std::vector<FlowId> listed_;
  std::vector<LinkId> used_links_;
  bool stale_ = false;
  /// By level: each link's filling or pause, and after the links each flow's cap.
  EventQueue levels_;
  std::vector<FlowId> pushing_;
  std::vector<LinkId> feeders_;
  std::vector<FlowId> solved_;
};

/// By flow, the most bytes of this work that it has under way: what its buffer's slots hold, or all of them.
std::vector<Bytes> windows_of(const FlowGraph& graph, const GraphWork& works);

}  // namespace collsim::detail::sim
