#include "algorithms/send_streams.hpp"

#include <algorithm>
#include <cmath>

#include "planner/channels/send_order.hpp"

namespace collsim::detail {
namespace {

/// The network sends of a channel share this many buffer slots.
constexpr int kSharedSlots = 16;

/// The threads of the transfers that are under way in one direction. NCCL gives each turn the same whole
/// number of warps, and leaves the rest idle. Unless a turn has both directions, one has all its warps. The
/// models take one warp of a group for signalling, so that one is added.
int threads_of_sends(const BlockLoad& load, bool sends) {
  const float dealt = std::min<float>(kSendsPerBatch, load.dealt);
  const int at_once = static_cast<int>(std::ceil(dealt));
  const int each = kFullBlock / kWarp / at_once;
  const int receiving = (each <= 4 ? each : each - 1) / 2;
  const int sending = receiving + (each <= 4 ? 0 : 1);
  const int own = load.both_ways ? (sends ? sending : receiving) : sending + receiving;
  const int copying = sends && own >= 3 ? own - 1 : own;
  return kWarp +
         static_cast<int>(static_cast<float>(copying * at_once * kWarp) * std::min(1.0F, load.alike / dealt));
}

}  // namespace

std::pair<Copy, Copy> send_copies(const Plan& plan, Rank from, Rank to, bool direct) {
  if (from == to) return {kInput + kOutput, Copy()};
  const bool nic_reads_input = direct && plan.domain_of_rank[from] != plan.domain_of_rank[to];
  return {nic_reads_input ? Copy() : kInput + kSend, direct ? Copy() : kReceive + kOutput};
}

void add_send_streams(const Plan& plan, const SendExchange& exchange, Ranks from, Ranks to,
                      Streams& streams) {
  const auto& [sending, receiving, sender, receiver, networked, per_proxy] = exchange;
  // What a rank sends to itself is copied once.
  const auto of_others = [&](float receives) { return std::min<double>(receives, plan.size() - 1); };
  const int slots = std::min(kBufferSteps, kSharedSlots / std::max(1, networked));
  const StreamId sent = streams.add({.paired = true,
                                     .threads = threads_of_sends(sender, true),
                                     .copy = sending,
                                     .work = sender.alike,
                                     .beside = receiving * of_others(sender.opposite),
                                     .blocks = 1.0 / sender.alike,
                                     .slots = slots,
                                     .awaits_offer = true,
                                     .messages = per_proxy},
                                    from, to);
  const StreamWait arrival{sent, 0, slots};
  streams.add({.medium = Medium::Local,
               .paired = true,
               .threads = threads_of_sends(receiver, false),
               .copy = receiving,
               .work = of_others(receiver.alike),
               .beside = sending * receiver.opposite,
               .blocks = 1 / of_others(receiver.alike)},
              to, to, {&arrival, 1});
}

}  // namespace collsim::detail
