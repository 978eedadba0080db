#include "planner/tuning/eligibility.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace collsim::detail {
namespace {

constexpr int kLargestDirectDomain = 8;
constexpr int kLargestNvlsGatherDomain = 32;

/// Only a plan that passes the eligibility rules of a graph's own algorithm is sure to have that graph.
constexpr bool tuning_ensures_graph(const AlgorithmTraits& traits) {
  switch (traits.graph) {
    case GraphKind::CollNetChain: return traits.tuning == Tuning::CollNetChain;
    case GraphKind::CollNetDirect: return traits.tuning == Tuning::CollNetDirect;
    case GraphKind::Nvls: return traits.tuning == Tuning::Nvls || traits.tuning == Tuning::NvlsTree;
    case GraphKind::Ring:
    case GraphKind::Tree: break;
  }
  return traits.tuning == Tuning::Ring || traits.tuning == Tuning::Tree || traits.tuning == Tuning::Pat;
}
static_assert(std::ranges::all_of(kAlgorithmTraits, tuning_ensures_graph),
              "a row of core/algorithm_table.hpp pairs a graph with the tuning of another");

std::string missing_in_release(const PlanDetail& detail, std::string_view what) {
  return fmt::format("NCCL {} does not have {}", version_text(detail.settings.release().version), what);
}

/// Through SHARP, each GPU must bring its own part to the network.
std::string gather_hindrance(const PlanDetail& detail, GraphKind kind, Collective collective) {
  if (collective == Collective::AllReduce) return "";
  const TuningRules& rules = detail.settings.release().tuning;
  const bool nvls = kind == GraphKind::Nvls;
  if (!(nvls ? rules.nvls_gathers_on_one_node : rules.direct_gathers)) {
    return missing_in_release(detail, fmt::format("it for {}", name_of(collective)));
  }
  if (nvls && detail.domains() > 1 && !rules.nvls_gathers_across_nodes) {
    return missing_in_release(detail, fmt::format("it for {} across nodes", name_of(collective)));
  }
  const int leaders = detail.graph(kind).heads;
  if (detail.domains() > 1 && leaders < detail.largest_domain) {
    return fmt::format("{} through SHARP needs a NIC for each GPU, and only {} of {} have their own",
                       name_of(collective), leaders, detail.largest_domain);
  }
  if (detail.largest_domain > kLargestNvlsGatherDomain) {
    return fmt::format("it serves {} on at most {} GPUs of a domain", name_of(collective),
                       kLargestNvlsGatherDomain);
  }
  return "";
}

std::string direct_hindrance(const PlanDetail& detail, Collective collective, const DataType& dtype) {
  if (std::string why = sharp_hindrance(detail, collective, dtype); !why.empty()) return why;
  if (!detail.settings.release().tuning.collnet_direct) return missing_in_release(detail, "it");
  if (!detail.first_paths().has_nvswitch()) return "it needs NVSwitch";
  if (detail.largest_domain > kLargestDirectDomain) {
    return fmt::format("it serves at most {} GPUs per node", kLargestDirectDomain);
  }
  if (detail.graph(GraphKind::CollNetDirect).channels == 0) return "NCCL finds no GPU with a NIC to lead it";
  return gather_hindrance(detail, GraphKind::CollNetDirect, collective);
}

bool nvswitch_reduces(const DataType& dtype, const std::string& reduction) {
  if (dtype.size == Bytes(1)) return false;
  const bool wide_float = dtype.name == "float" || dtype.name == "double";
  return reduction == "sum" || (!wide_float && (reduction == "min" || reduction == "max"));
}

std::string nvswitch_hindrance(const PlanDetail& detail, Collective collective, const DataType& dtype) {
  const Release& release = detail.settings.release();
  if (!detail.first_paths().has_nvswitch() || detail.sm() < 90)
    return "it needs NVSwitch with Hopper or later";
  if (release.tuning.nvls == TuningRules::Nvls::Absent) return missing_in_release(detail, "it");
  if (release.tuning.nvls == TuningRules::Nvls::AsRing && detail.domains() > 1)
    return missing_in_release(detail, "it across nodes");
  if (!detail.settings.layout.nvls) return "NCCL_NVLS_ENABLE is 0";
  if (detail.first_paths().devices() < detail.first_paths().gpus()) return "it needs a GPU for each rank";
  const bool too_few = std::ranges::any_of(detail.classes, [&](const DomainClass& kind) {
    return kind.layout->paths.gpus() < release.channels.nvls_min_gpus;
  });
  if (too_few) return fmt::format("it needs at least {} GPUs on every node", release.channels.nvls_min_gpus);
  const int leaders = detail.graph(GraphKind::Nvls).channels;
  if (leaders == 0) return "NCCL finds no channels for it on this topology";
  if (leaders == 1 && release.tuning.nvls == TuningRules::Nvls::Efficiency) {
    return "it needs at least 2 GPUs per node with a NIC of their own";
  }
  if (collective != Collective::AllGather && !nvswitch_reduces(dtype, detail.settings.reduction)) {
    return fmt::format("NVSwitch cannot reduce {} with {}", dtype.name, detail.settings.reduction);
  }
  return "";
}

std::string nvls_hindrance(const PlanDetail& detail, Collective collective, const DataType& dtype) {
  if (std::string why = nvswitch_hindrance(detail, collective, dtype); !why.empty()) return why;
  if (const std::string why = sharp_hindrance(detail, collective, dtype);
      detail.domains() > 1 && !why.empty()) {
    return "across nodes it needs SHARP, but " + why;
  }
  return gather_hindrance(detail, GraphKind::Nvls, collective);
}

std::string pat_hindrance(const PlanDetail& detail, Collective collective) {
  if (detail.settings.release().tuning.pat_efficiency == 0) return missing_in_release(detail, "it");
  if (!detail.settings.pat) return "NCCL_PAT_ENABLE is 0";
  if (detail.ranks() != detail.domains()) {
    return detail.settings.release().tuning.pat_over_nvls
               ? "with several GPUs per node it runs only on request, and is not modelled"
               : "it needs exactly one GPU per node";
  }
  const std::string& reduction = detail.settings.reduction;
  const bool scales = reduction == "avg" || reduction == "mulsum";
  return collective == Collective::ReduceScatter && scales ? "it cannot reduce with " + reduction : "";
}

std::string system_hindrance(const PlanDetail& detail, Algorithm algorithm, Collective collective,
                             const DataType& dtype) {
  if (detail.ranks() == 1) return algorithm == Algorithm::Ring ? "" : "a single rank only copies its buffer";
  switch (traits_of(algorithm).tuning) {
    case Tuning::CollNetDirect: return direct_hindrance(detail, collective, dtype);
    case Tuning::CollNetChain:
      return detail.settings.release().tuning.collnet_chain ? sharp_hindrance(detail, collective, dtype)
                                                            : missing_in_release(detail, "it");
    case Tuning::Nvls: return nvls_hindrance(detail, collective, dtype);
    case Tuning::NvlsTree:
      return detail.domains() == 1 ? "it needs several nodes" : nvswitch_hindrance(detail, collective, dtype);
    case Tuning::Pat: return pat_hindrance(detail, collective);
    case Tuning::Ring:
    case Tuning::Tree: break;
  }
  return "";
}

bool selected_by_user(const PlanDetail& detail, Algorithm algorithm, Collective collective) {
  return detail.settings.algorithms.allows(collective, static_cast<std::size_t>(algorithm)).value_or(true);
}

}  // namespace

bool serves(Algorithm algorithm, Collective collective) {
  const bool all_reduce = collective == Collective::AllReduce;
  const bool gathers = collective == Collective::AllGather || collective == Collective::ReduceScatter;
  switch (traits_of(algorithm).serves) {
    case Serves::AllReduce: return all_reduce;
    case Serves::Gathers: return gathers;
    case Serves::AllReduceAndGathers: return all_reduce || gathers;
    case Serves::AllCollectives: return !is_point_to_point(collective);
    case Serves::Sends: return is_point_to_point(collective);
    case Serves::Windows: break;
  }
  return false;
}

std::string collnet_hindrance(const PlanDetail& detail) {
  if (!detail.settings.layout.collnet) return detail.settings.no_collnet;
  if (detail.domains() == 1) return "SHARP needs at least two nodes, and an NVLink domain counts as one";
  return detail.has_collnet() ? "" : "NCCL finds no chain from a NIC through all GPUs for each of its rings";
}

std::string sharp_hindrance(const PlanDetail& detail, Collective collective, const DataType& dtype) {
  if (std::string why = collnet_hindrance(detail); !why.empty()) return why;
  if (collective != Collective::AllReduce && collective != Collective::ReduceScatter) return "";
  if (detail.settings.reduction == "prod") return "SHARP cannot multiply";
  return dtype.name.starts_with("f8") ? "the SHARP plugin cannot reduce 8-bit floats" : "";
}

bool ll128_is_safe(const PlanDetail& detail, Algorithm algorithm) {
  const GraphLimits& limits = detail.graph(traits_of(algorithm).graph).limits;
  const Release& release = detail.settings.release();
  const int sm = detail.sm();
  const bool known_gpu =
      release.tuning.ll128_on_any_gpu || (sm % 10 == 0 && generation_of(sm) <= release.newest_gpu);
  const PathType farthest_nic = sm >= 90 && !release.tuning.early_model ? PathType::PXN : PathType::PXB;
  return sm >= 70 && known_gpu && limits.type_intra <= PathType::NVB && limits.type_inter <= farthest_nic;
}

bool protocol_allowed(const PlanDetail& detail, Algorithm algorithm, Protocol protocol,
                      Collective collective) {
  if (detail.ranks() == 1) return protocol == Protocol::Simple;
  if (protocol != Protocol::Simple && !traits_of(algorithm).low_latency) return false;
  return detail.settings.protocols.allows(collective, static_cast<std::size_t>(protocol))
      .value_or(protocol != Protocol::LL128 || ll128_is_safe(detail, algorithm));
}

bool falls_back_to_ring(const PlanDetail& detail, Collective collective, const DataType& dtype) {
  return detail.settings.release().tuning.falls_back_to_ring &&
         std::ranges::none_of(kAlgorithms, [&](Algorithm algorithm) {
           return serves(algorithm, collective) && selected_by_user(detail, algorithm, collective) &&
                  system_hindrance(detail, algorithm, collective, dtype).empty();
         });
}

std::string hindrance(const PlanDetail& detail, Algorithm algorithm, Collective collective,
                      const DataType& dtype) {
  if (std::string why = system_hindrance(detail, algorithm, collective, dtype); !why.empty()) return why;
  if (!selected_by_user(detail, algorithm, collective) && detail.ranks() > 1 &&
      !(algorithm == Algorithm::Ring && falls_back_to_ring(detail, collective, dtype))) {
    return detail.settings.algorithms.setting() + " leaves it out";
  }
  const bool has_protocol = std::ranges::any_of(kRatedProtocols, [&](Protocol protocol) {
    return protocol_allowed(detail, algorithm, protocol, collective);
  });
  return has_protocol ? "" : detail.settings.protocols.setting() + " leaves it no protocol";
}

}  // namespace collsim::detail
