#include "planner/tuning/sizing.hpp"

#include <algorithm>

#include "planner/plan_detail.hpp"
#include "planner/registration.hpp"
#include "planner/tuning/estimate.hpp"

namespace collsim::detail {
namespace {

constexpr int kWarpThreads = 32;
constexpr int kMostThreads = 640;
constexpr Bytes kLlStepPayload = kKiB * 32;
constexpr Bytes kLl128StepPayload{576'000};

class CollectiveSizing {
 public:
  CollectiveSizing(const Plan& plan, Collective collective, Algorithm algorithm, Protocol protocol,
                   Bytes size)
      : plan_(plan),
        detail_(*plan.detail),
        rules_(detail_.settings.release().channels),
        traits_(traits_of(algorithm)),
        collective_(collective),
        size_(size),
        heads_(detail_.graph(traits_.graph).heads),
        choice_{.algorithm = algorithm, .protocol = protocol} {}

  Choice run(int tuner_channels, std::string_view aws_tuner) {
    pick_channels_and_threads();
    if (tuner_channels > 0) choice_.channels = tuner_channels;
    choice_.channels =
        channels_if_registered(plan_, collective_, choice_.algorithm, choice_.protocol, choice_.channels);
    const Bytes share = deal_to_channels();
    const std::int64_t grain =
        is(Protocol::LL128) && rules_.fixed_launch ? 1920 : (is(Protocol::Simple) ? 512 : 16);
    const auto tuned = aws_tuner == "p5en" ? p5en_chunk(share) : std::nullopt;
    choice_.chunk =
        Bytes(std::max<std::int64_t>(tuned.value_or(chunk_for(share)).count() / grain, 1) * grain);
    return choice_;
  }

 private:
  [[nodiscard]] bool is(Tuning tuning) const { return traits_.tuning == tuning; }
  [[nodiscard]] bool is(Protocol protocol) const { return choice_.protocol == protocol; }

  [[nodiscard]] int most_threads() const {
    if (is(Protocol::LL128) || !(is(Tuning::Ring) || is(Tuning::Tree))) return kMostThreads;
    const AgreedGraph& ring = detail_.graph(GraphKind::Ring);
    const bool slow =
        is(Tuning::Ring) && is(Protocol::Simple) && ring.channels * ring.limits.speed_intra.gbytes() <= 12;
    return slow ? 256 : 512;
  }

  /// The least work that keeps a thread.
  [[nodiscard]] std::int64_t bytes_per_thread() const {
    if (is(Tuning::CollNetChain) || is(Tuning::CollNetDirect)) return 512;
    if (is(Protocol::Simple)) return 64;
    return is(Protocol::LL) && is(Tuning::Ring) ? std::int64_t{8} * plan_.size() : 8;
  }

  /// Small operations give up channels first, then threads.
  void pick_channels_and_threads() {
    int& channels = choice_.channels = detail_.ring_channels;
    int& threads = choice_.threads = most_threads();
    std::int64_t least = bytes_per_thread();
    if (is(Tuning::Pat) && !rules_.shrinks_pat) return;
    if (is(Tuning::Nvls) || is(Tuning::NvlsTree)) {
      const bool capped = rules_.caps_nvls_across_nodes && is(Tuning::Nvls) && detail_.domains() > 1;
      channels = capped ? std::min(channels, plan_.nvls_channels) : plan_.nvls_channels;
      return;
    }
    if (is(Tuning::CollNetDirect)) {
      for (least *= heads_; channels > 1 && size_.count() < least * channels * threads; --channels) {
        if (channels == 24 || channels == 12 || channels == 6 || channels == 3) least /= 2;
      }
      return;
    }
    channels = static_cast<int>(std::clamp<std::int64_t>(size_.count() / (least * threads), 1, channels));
    if (is(Tuning::Pat)) return;
    while (threads % 128 == 0 && size_.count() < least * channels * threads) threads /= 2;
    // A Simple ring has a warp that only synchronises.
    if (is(Tuning::Ring) && is(Protocol::Simple)) threads += kWarpThreads;
    if (is(Tuning::Tree) && is(Protocol::Simple)) threads += 4 * kWarpThreads;
    threads = is(Tuning::Tree) && rules_.fixed_launch ? kMostThreads : std::max(threads, 3 * kWarpThreads);
  }

  /// A channel's share of `bytes` with ChannelRules::aligns_shares.
  [[nodiscard]] std::int64_t aligned_share(std::int64_t bytes) const {
    std::int64_t unit = 4096;
    if (is(Protocol::LL)) unit = std::int64_t{8} * choice_.threads;
    if (is(Protocol::LL128)) unit = std::int64_t{480} * (choice_.threads / kWarpThreads);
    return divide_up(divide_up(bytes, choice_.channels), unit) * unit;
  }

  /// The same in units of ChannelRules::cell_traffic, for a buffer of `parts` such parts.
  [[nodiscard]] std::int64_t share_in_cells(std::int64_t bytes, int parts) const {
    const std::int64_t traffic_per_byte =
        std::int64_t{parts} * (collective_ == Collective::AllReduce ? 2 : 1) * (is(Protocol::LL) ? 4 : 1);
    const std::int64_t cell = divide_up(rules_.cell_traffic.count(), traffic_per_byte * 16) * 16;
    const std::int64_t traffic =
        std::max(rules_.cell_traffic.count(), bytes * traffic_per_byte / choice_.channels);
    return divide_up(traffic, cell * traffic_per_byte) * cell;
  }

  /// NCCL rounds a channel's share up, so the last channels may get nothing. Drops those, and returns the
  /// share that the chunk is sized for.
  Bytes deal_to_channels() {
    const Bytes even = size_ / choice_.channels;
    const bool rounds = rules_.aligns_shares || rules_.cell_traffic != Bytes();
    if (traits_.uses_sharp(plan_.domains.size()) || !rounds || size_ == Bytes()) return even;
    const int parts = has_part_per_rank(collective_) ? plan_.size() : 1;
    const std::int64_t bytes = std::max<std::int64_t>(size_.count() / parts, 1);
    const std::int64_t share =
        std::min(bytes, rules_.aligns_shares ? aligned_share(bytes) : share_in_cells(bytes, parts));
    choice_.channels = static_cast<int>(std::min<std::int64_t>(divide_up(bytes, share), choice_.channels));
    choice_.channel_share = Bytes(share);
    return rules_.aligns_shares ? even : Bytes(share * parts);
  }

  /// Halve the chunk, down to `floor_kib`, while a channel holds fewer than `chunks` of them.
  struct Shrink {
    double chunks;
    int floor_kib;
  };

  static Bytes shrunk(Bytes chunk, Bytes share, std::initializer_list<Shrink> stages) {
    for (const Shrink& stage : stages) {
      while (chunk > kKiB * stage.floor_kib && static_cast<double>(share / chunk) < stage.chunks)
        chunk = chunk / 2;
    }
    return chunk;
  }

  [[nodiscard]] Bytes tree_chunk(Bytes step, Bytes share) const {
    const double per_node = static_cast<double>(plan_.size()) / detail_.domains();
    if (is(Protocol::LL128)) {
      const double depth = (1 + tree_levels(detail_) + 0.1 * per_node) / per_node;
      return shrunk(step, share, {{64 * depth, 128}, {16 * depth, 32}});
    }
    if (is(Protocol::LL) || !rules_.shrinks_simple_tree_chunks) return step;
    const double depth = std::floor(per_node) - 1 + tree_levels(detail_);
    return shrunk(step, share, {{8 * depth, 128}, {4 * depth, 64}, {depth, 32}});
  }

  /// With one rank per node, AWS's tuner for p5en has chunks of its own for two algorithms.
  [[nodiscard]] std::optional<Bytes> p5en_chunk(Bytes share) const {
    if (!rules_.tuner_sets_chunks || plan_.size() != detail_.domains()) return std::nullopt;
    if (is(Tuning::Tree) && is(Protocol::LL128)) {
      const double depth = 1 + tree_levels(detail_);
      return shrunk(kLl128StepPayload / 2, share,
                    {{2 * depth * depth, 141}, {std::floor(1.5 * depth), 71}, {depth + 1, 18}});
    }
    if (!is(Tuning::Pat) || collective_ != Collective::AllGather) return std::nullopt;
    const double nodes = detail_.domains();
    const double few = std::min(nodes, 8.0);
    const Bytes chunk = nodes >= 16 ? shrunk(kKiB * 512, share, {{32, 256}, {16, 64}, {few, 32}})
                                    : shrunk(kMiB, share, {{few + 1, 512}, {nodes, 64}, {few, 32}});
    return std::min(chunk, detail_.settings.buffer / kBufferSteps);
  }

  /// Deep pipelines want many chunks, so a channel with little data gets small ones.
  [[nodiscard]] Bytes chunk_for(Bytes share) const {
    const Bytes step = step_payload(plan_, choice_.protocol);
    const double per_node = std::floor(static_cast<double>(plan_.size()) / detail_.domains());
    switch (traits_.tuning) {
      case Tuning::Tree: return tree_chunk(step, share);
      case Tuning::CollNetDirect: {
        const double depth = per_node > 1 ? 2 : 1;
        return shrunk(step, share / heads_, {{64 * depth, 128}, {8 * depth, 32}});
      }
      case Tuning::CollNetChain:
        return shrunk(std::min(step, kKiB * 256), share,
                      {{64 * per_node, 128}, {8 * per_node, 64}, {per_node, 32}});
      case Tuning::Nvls: {
        const bool slow =
            detail_.domains() > 1 &&
            rated_bandwidth(detail_, Collective::AllReduce, Algorithm::NVLS, Protocol::Simple).gbytes() < 150;
        return shrunk(std::min(step, slow ? kKiB * 32 : detail_.nvls_chunk), share / heads_,
                      {{64, 64}, {8, 32}, {2, 16}});
      }
      case Tuning::NvlsTree:
        return shrunk(detail_.nvls_tree_chunk, share / heads_, {{32, 256}, {16, 128}, {4, 64}, {1, 32}});
      case Tuning::Pat:
        return shrunk(step, share, {{collective_ == Collective::AllGather ? 32.0 : 16.0, 64}});
      case Tuning::Ring: {
        const bool rooted = collective_ == Collective::Broadcast || collective_ == Collective::Reduce;
        return is(Protocol::Simple) && !rooted ? step * (kBufferSteps / 2) : step;
      }
    }
    return step;
  }

  const Plan& plan_;
  const PlanDetail& detail_;
  const ChannelRules& rules_;
  const AlgorithmTraits& traits_;
  Collective collective_;
  Bytes size_;
  int heads_;
  Choice choice_;
};

/// A transfer starts with the send channels divided by the ranks, and doubles that number while each channel
/// would carry more than `largest_part`.
int transfer_channels(const Plan& plan, Bytes size, Bytes step) {
  const bool networked = plan.domains.size() > 1;
  const Bytes smallest_part = step / (networked ? 2 : 8);
  const Bytes largest_part = step * (networked ? 1 : 32);
  std::int64_t channels = plan.p2p_channels_per_peer;
  while (channels > 1 && channels * plan.size() > plan.p2p_channels) channels /= 2;
  channels = std::clamp<std::int64_t>(divide_up(size.count(), smallest_part.count()), 1, channels);
  while (size > largest_part * channels && 2 * channels <= plan.p2p_channels_per_peer) channels *= 2;
  return static_cast<int>(channels);
}

}  // namespace

Bytes step_payload(const Plan& plan, Protocol protocol) {
  if (protocol == Protocol::Simple) return plan.detail->settings.buffer / kBufferSteps;
  return protocol == Protocol::LL ? kLlStepPayload : kLl128StepPayload;
}

Choice size_collective(const Plan& plan, Collective collective, Algorithm algorithm, Protocol protocol,
                       Bytes size, int tuner_channels) {
  return CollectiveSizing(plan, collective, algorithm, protocol, size)
      .run(tuner_channels, plan.detail->settings.aws_tuner);
}

Choice size_row(const Plan& plan, Collective collective, const TunerRow& row, Bytes size) {
  return CollectiveSizing(plan, collective, row.algorithm, row.protocol, size).run(row.channels, {});
}

Choice size_transfer(const Plan& plan, Bytes size) {
  constexpr Bytes kLlPerChannel = kKiB * 16;
  const Bytes step = plan.detail->p2p_chunk;
  Choice choice{Algorithm::P2P, Protocol::Simple, transfer_channels(plan, size, step), kMostThreads, step};
  if (plan.domains.size() > 1) {
    if (size < step * kBufferSteps) choice.chunk = step / (size < step ? 4 : 2);
    return choice;
  }
  const bool by_use = plan.detail->settings.release().channels.ll_by_channels_in_use;
  if (plan.size() > 1 && size <= kLlPerChannel * (by_use ? choice.channels : plan.p2p_channels_per_peer)) {
    choice.protocol = Protocol::LL;
    choice.chunk = kLlStepPayload;
    if (!by_use) choice.channels = transfer_channels(plan, size, kLlStepPayload * 2);
  }
  return choice;
}

}  // namespace collsim::detail
