// Where a prediction's error comes from. A path is one source on one kind of hardware: "cpu/amd-rome".
#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

namespace collsim::detail {

enum class ErrorSource {
  Blocks,
  Nvlink,
  Pcie,
  Cpu,
  NicOnCpu,
  Network,
  Sharp,
  Fanout,
  DeepTree,
  NodeLatency,
  NetworkLatency,
  Ramp,
  PcieLatency,
  Experts
};

struct ErrorSourceTraits {
  std::string_view name;
  /// What is believed of its spread before any estimate.
  double prior_spread = 0;
  /// For the note that no curve measured it; "{}" stands for the hardware. Empty where another source's note
  /// says as much.
  std::string_view subject;
};

/// Links that run at a published rate differ little between machines. Software and firmware differ more.
inline constexpr double kLinkPrior = 0.04;
inline constexpr double kSoftwarePrior = 0.2;

inline constexpr std::array<ErrorSourceTraits, 14> kErrorSources = {{
    {"blocks", kLinkPrior, "the thread blocks of {} GPUs"},
    {"nvlink", kLinkPrior, "NVLink between {} GPUs"},
    {"pcie", kLinkPrior, ""},
    {"cpu", kSoftwarePrior, "traffic through the CPU ({})"},
    {"nic_on_cpu", kLinkPrior, "GPUDirect RDMA through the CPU ({})"},
    {"network", kLinkPrior, "the rate of {} networks"},
    {"sharp", kSoftwarePrior, "{} with SHARP"},
    {"fanout", kSoftwarePrior, ""},
    {"deep_tree", kSoftwarePrior, ""},
    {"node_latency", kSoftwarePrior, "latency between {} GPUs"},
    {"network_latency", kSoftwarePrior, "the latency of {} networks"},
    {"ramp", kSoftwarePrior, ""},
    {"pcie_latency", kSoftwarePrior, ""},
    {"experts", kLinkPrior, "dispatch and combine on {}"},
}};

template <typename Value>
class ByErrorSource : public std::array<Value, kErrorSources.size()> {
 public:
  Value& of(ErrorSource source) { return (*this)[static_cast<std::size_t>(source)]; }
  [[nodiscard]] const Value& of(ErrorSource source) const {
    return (*this)[static_cast<std::size_t>(source)];
  }
};

inline std::string error_path(ErrorSource source, std::string_view hardware) {
  return std::string(kErrorSources.at(static_cast<std::size_t>(source)).name).append("/").append(hardware);
}

/// An index into kErrorSources; their count if `path` is none.
inline std::size_t source_of_path(std::string_view path) {
  const std::size_t slash = path.find('/');
  if (slash == std::string_view::npos) return kErrorSources.size();
  return std::ranges::find(kErrorSources, path.substr(0, slash), &ErrorSourceTraits::name) -
         kErrorSources.begin();
}

}  // namespace collsim::detail
