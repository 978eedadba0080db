#include "planner/tuning/estimate.hpp"

#include <algorithm>
#include <bit>

namespace collsim::detail {
namespace {

/// Tenths of its bandwidth that a tree reaches, by protocol and for each power of two from 64 B to 512 MiB.
constexpr std::array<std::array<int, 24>, 3> kTreeTenths = {{
    {10, 10, 10, 10, 9, 8, 7, 7, 7, 7, 6, 5, 4, 4, 5, 6, 7, 8, 9, 10, 10, 10, 10, 10},
    {10, 10, 10, 10, 10, 9, 8, 8, 8, 7, 6, 6, 6, 6, 6, 6, 8, 9, 9, 9, 9, 10, 10, 10},
    {9, 9, 9, 9, 9, 9, 9, 8, 7, 6, 6, 5, 5, 5, 5, 6, 7, 8, 7, 7, 8, 9, 9, 9},
}};

/// One algorithm and protocol in one communicator. Rates are GB/s and times µs, as in NCCL's tables.
class Rating {
 public:
  Rating(const PlanDetail& detail, Collective collective, Algorithm algorithm, Protocol protocol)
      : detail_(detail),
        rules_(detail.settings.release().tuning),
        caps_(rules_.caps.at(static_cast<std::size_t>(detail.generation()))),
        graph_(detail.graph(traits_of(algorithm).graph)),
        collective_(collective),
        tuning_(traits_of(algorithm).tuning),
        protocol_(protocol),
        nodes_(detail.domains()),
        per_node_(static_cast<double>(detail.ranks()) / nodes_),
        intra_(graph_.limits.speed_intra.gbytes()),
        inter_(graph_.limits.speed_inter.gbytes()) {}

  [[nodiscard]] double bandwidth() const {
    switch (tuning_) {
      case Tuning::Ring: return ring_bus() * detail_.ranks() / ring_steps();
      case Tuning::Tree: return tree_bus() / 2;
      case Tuning::CollNetChain: return graph_.channels * intra_ * rules_.chain_efficiency / 2;
      case Tuning::CollNetDirect: return direct_bandwidth();
      case Tuning::Pat:
        return (rules_.rates_pat_by_nics ? graph_.channels * std::min(intra_, inter_) : searched_bus()) *
               rules_.pat_efficiency;
      case Tuning::Nvls:
      case Tuning::NvlsTree: return nvls_bandwidth();
    }
    return 0;
  }

  /// The share of that bandwidth which middling sizes get.
  [[nodiscard]] double efficiency(Bytes size) const {
    const bool blackwell_tree = tuning_ == Tuning::NvlsTree && rules_.corrects_blackwell_nvls_tree &&
                                detail_.sm() >= 100 && cpu() != DeviceGraph::Cpu::Arm;
    if (tuning_ != Tuning::Tree && !blackwell_tree) return 1;
    const auto& tenths = kTreeTenths.at(static_cast<std::size_t>(protocol_));
    const auto octave =
        static_cast<std::size_t>(std::bit_width(static_cast<std::uint64_t>(size.count() / 64)));
    const std::size_t octaves = blackwell_tree ? tenths.size() : tenths.size() - 1;
    return octave >= 1 && octave <= octaves ? tenths.at(octave - 1) / 10.0 : 1;
  }

  [[nodiscard]] double latency(Bytes size) const {
    const double base = of(latencies(tuning_).base);
    const int others = detail_.ranks() / nodes_ - 1;
    const int levels = tree_levels(detail_);
    const double local = local_hop();
    const double net = network_hop();
    switch (tuning_) {
      case Tuning::Ring: return (base + ring_hops()) * ring_plateau(size);
      case Tuning::Tree: return base + 2 * (others * local + levels * net);
      case Tuning::CollNetChain: return base + 2 * others * local + net;
      case Tuning::CollNetDirect:
        return base + 2 * (std::min(1, others) * local + rules_.direct_peer_latency * others) + net;
      case Tuning::Nvls: return base + local + (nodes_ > 1 ? net : 0);
      case Tuning::NvlsTree:
        return base + local + 2 * (rules_.nvls == TuningRules::Nvls::Linear ? nodes_ - 1 : levels) * net;
      case Tuning::Pat: return base + levels * net / 3.5 + 2.8 * detail_.ranks();
    }
    return 0;
  }

 private:
  [[nodiscard]] bool all_reduce() const { return collective_ == Collective::AllReduce; }
  [[nodiscard]] bool rooted() const { return !all_reduce() && !has_part_per_rank(collective_); }
  [[nodiscard]] DeviceGraph::Cpu cpu() const { return detail_.first_paths().graph().cpu; }
  [[nodiscard]] double of(const PerProtocol& row) const {
    return row.at(static_cast<std::size_t>(protocol_));
  }
  [[nodiscard]] double cap(const ByNodes& row) const {
    return graph_.channels * row.at(std::min(nodes_, 3) - 1);
  }
  [[nodiscard]] const Latencies& latencies(Tuning tuning) const {
    return rules_.latencies.at(static_cast<std::size_t>(tuning));
  }

  [[nodiscard]] int ring_steps() const {
    if (rooted()) return detail_.ranks();
    return (all_reduce() ? 2 : 1) * (detail_.ranks() - 1);
  }

  [[nodiscard]] double searched_bus() const {
    const double bus = graph_.channels * (nodes_ <= 2 ? intra_ : inter_);
    return rules_.early_model && detail_.sm() == 80 ? std::min(bus, 235.0) : bus;
  }

  /// Across nodes LL is bound by the CPU, whose proxy thread checks every flag.
  [[nodiscard]] double ll_ceiling() const {
    if (nodes_ == 1) return caps_.ll_total;
    if (cpu() == DeviceGraph::Cpu::Amd) return nodes_ == 2 ? 22.5 : 19;
    return nodes_ == 2 ? 39 : 20.4;
  }

  [[nodiscard]] double ring_bus() const {
    const double bus = searched_bus();
    if (protocol_ == Protocol::Simple) return bus;
    if (protocol_ == Protocol::LL128) {
      const bool discounted = per_node_ < 2 && !rules_.exposes_lone_latency;
      return std::min(bus * (discounted ? 0.7 : 0.92), cap(caps_.ring_ll128));
    }
    const int early_divisor = nodes_ > 1 || all_reduce() || collective_ == Collective::Reduce ? 4 : 3;
    return std::min(bus / (rules_.half_rate_ring_ll ? 2 : early_divisor), ll_ceiling());
  }

  [[nodiscard]] double tree_bus() const {
    double bus = std::min(searched_bus() * 0.92, cap(caps_.tree));
    if (protocol_ == Protocol::LL) bus = std::min(bus / 3.8, ll_ceiling());
    if (protocol_ == Protocol::LL128)
      bus = std::min(bus * (nodes_ == 1 ? 7.0 / 9 : 15.0 / 16), cap(caps_.tree_ll128));
    return graph_.limits.pattern == Pattern::PlainTree && !rules_.early_model ? bus * 0.85 : bus;
  }

  [[nodiscard]] double direct_bandwidth() const {
    if (!all_reduce() && rules_.nvls_gathers_across_nodes) return per_node_ * std::min(intra_, 0.9 * inter_);
    // From 0.95 with one GPU per node to 0.85 with eight.
    if (!all_reduce()) return per_node_ * intra_ * (0.95 - 0.1 * (per_node_ - 1) / 7);
    const double bandwidth = graph_.channels * intra_ / (1 + per_node_ / graph_.channels);
    return detail_.generation() >= Generation::Hopper ? bandwidth * 0.85 : bandwidth;
  }

  [[nodiscard]] double nvls_bandwidth() const {
    const bool tree = tuning_ == Tuning::NvlsTree;
    const int heads = graph_.channels;
    const double others = (per_node_ - 1) / per_node_;
    if (rules_.nvls == TuningRules::Nvls::AsRing) {
      const AgreedGraph& ring = detail_.graph(GraphKind::Ring);
      return 0.75 * std::min(ring.channels * ring.limits.speed_intra.gbytes(), 370.0);
    }
    if (rules_.nvls == TuningRules::Nvls::Linear) {
      return searched_bus() * (tree ? 0.35 * nodes_ / (nodes_ - 1) : 5.0 / 6);
    }
    if (rules_.nvls == TuningRules::Nvls::PerHead) {
      if (all_reduce()) return heads * std::min(intra_, tree && nodes_ > 2 ? inter_ / 2 : inter_) * 5 / 6;
      return heads * (rules_.nvls_gathers_across_nodes ? std::min(intra_ * others, 0.9 * inter_)
                                                       : std::min(intra_, inter_));
    }
    const double efficiency = detail_.generation() == Generation::Blackwell ? 0.74 : 0.85;
    const double switched = intra_ * efficiency * (heads - 1) * (all_reduce() ? 2 : others);
    double bus = std::min(switched, heads * inter_ * (tree && nodes_ <= 2 ? 2 : 1));
    if (tree) bus = std::min(bus, cap(caps_.nvls_tree));
    return all_reduce() ? bus * detail_.ranks() / ring_steps() : bus;
  }

  [[nodiscard]] double table_hop(Tuning tuning, bool over_network) const {
    const Latencies& row = latencies(tuning);
    if (over_network) return of(row.network);
    return of(graph_.limits.type_intra == PathType::NVL ? row.nvlink : row.pcie);
  }

  [[nodiscard]] double local_hop() const {
    const bool slowed = rules_.early_model && nodes_ > 1 && protocol_ == Protocol::LL;
    return table_hop(tuning_, false) * (slowed ? 1.8 : 1);
  }

  [[nodiscard]] double network_hop() const {
    const bool exposed = rules_.exposes_lone_latency && detail_.ranks() == nodes_;
    // Simple pays the NIC's latency again for its flush.
    return table_hop(exposed ? Tuning::Tree : tuning_, true) +
           graph_.nic_latency.us() * (protocol_ == Protocol::Simple ? 2 : 1);
  }

  [[nodiscard]] double ring_hops() const {
    if (rooted()) {
      if (graph_.limits.same_order) return table_hop(Tuning::Ring, nodes_ > 1);
      return ring_steps() *
             table_hop(protocol_ == Protocol::Simple ? Tuning::Tree : Tuning::Ring, nodes_ > 1);
    }
    if (nodes_ == 1) return ring_steps() * local_hop();
    // Every step posts a transfer to the network, whichever hop the data is on.
    const int posting = (cpu() == DeviceGraph::Cpu::Amd ? 2 : 1) * (protocol_ == Protocol::Simple ? 3 : 1);
    const double local = rules_.early_model ? local_hop() : std::max<double>(local_hop(), posting);
    const int crossings = all_reduce() ? 2 * (rules_.exposes_lone_latency ? nodes_ - 1 : nodes_) : nodes_ - 1;
    return (ring_steps() - crossings) * local + crossings * network_hop();
  }

  [[nodiscard]] double ring_plateau(Bytes size) const {
    if (protocol_ != Protocol::Simple || nodes_ == 1 || !all_reduce()) return 1;
    const std::int64_t from_per_rank = rules_.early_model ? 4096 : 64 * std::ssize(detail_.channel_sources);
    if (size.count() < from_per_rank * detail_.ranks()) return 1;
    return rules_.early_model || detail_.sm() < 80 ? 1.9 : 1.4;
  }

  const PlanDetail& detail_;
  const TuningRules& rules_;
  const BandwidthCaps& caps_;
  const AgreedGraph& graph_;
  Collective collective_;
  Tuning tuning_;
  Protocol protocol_;
  int nodes_;
  double per_node_;
  double intra_;
  double inter_;
};

}  // namespace

int tree_levels(const PlanDetail& detail) {
  return static_cast<int>(std::bit_width(static_cast<unsigned>(detail.domains()))) - 1;
}

Bandwidth rated_bandwidth(const PlanDetail& detail, Collective collective, Algorithm algorithm,
                          Protocol protocol) {
  return Bandwidth::from_gbytes(Rating(detail, collective, algorithm, protocol).bandwidth());
}

Duration nccl_estimate(const PlanDetail& detail, Collective collective, Algorithm algorithm,
                       Protocol protocol, Bytes size) {
  const Rating rating(detail, collective, algorithm, protocol);
  return Duration::from_us(rating.latency(size)) +
         size / Bandwidth::from_gbytes(rating.bandwidth() * rating.efficiency(size));
}

}  // namespace collsim::detail
