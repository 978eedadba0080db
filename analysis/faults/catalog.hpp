// The single faults that `compare` weighs as causes, and that `accept` plans its tests for.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <numbers>
#include "analysis/explain/node_load.hpp"
#include "core/error_sources.hpp"

namespace collsim::detail {

struct Defect;

enum class FaultScope {
  /// One device of one host.
  Device,
  /// Something that one host, or all of them, may have.
  Host,
  /// What a job has on all its hosts or on none.
  Job,
  /// One switch above some of the hosts.
  Leaf,
  Fabric
};

struct FaultPlace {
  /// Absent: every node.
  std::optional<int> node;
  /// Which of the NICs or GPUs in use, counted from the last.
  int device = 0;
};

using FaultEdit = std::function<void(Scenario&, const FaultPlace&)>;

struct FaultDegree {
  std::string cause;
  /// Null if it cannot be simulated.
  FaultEdit apply;
  /// How often it is met, against the family's other degrees.
  double prior = 1;
};

inline constexpr std::string_view kNicDownCode = "nic-down";
inline constexpr std::string_view kPortRateCode = "nic-port-rate";
inline constexpr std::string_view kAllPortsRateCode = "all-nics-port-rate";
inline constexpr std::string_view kGpuLinkCode = "gpu-pcie";
inline constexpr std::string_view kNicLinkCode = "nic-pcie";
inline constexpr std::string_view kNvlinksCode = "nvlinks";
inline constexpr std::string_view kNvlsUnusedCode = "nvls-unused";
inline constexpr std::string_view kLeafUplinksCode = "leaf-uplinks";
inline constexpr std::string_view kSocketsCode = "sockets";
inline constexpr std::string_view kGdrOffCode = "gdr-off";
inline constexpr std::string_view kSharpUnusedCode = "sharp-unused";
inline constexpr std::string_view kThinUplinksCode = "thin-uplinks";

/// Staging through host memory, and one release against another, have been up to ten times off our figure.
inline constexpr double kUnmodelledLoss = std::numbers::ln10;

constexpr bool is_of_one_host(FaultScope scope) {
  return scope == FaultScope::Device || scope == FaultScope::Host;
}

/// One kind of fault.
struct FaultFamily {
  /// For programs.
  std::string_view code;
  FaultScope scope = FaultScope::Device;
  /// A command, and what to look for.
  std::string confirm;
  /// The degree that a set of tests should expose, in a few words. Empty if tests are not held to this fault.
  std::string name;
  std::size_t named_degree = 0;
  /// The devices that may have it.
  int devices = 1;
  /// The error of its simulated loss, as a share of that loss's logarithm.
  double looseness = kLinkPrior;
  /// How often it is met, against the usual faults.
  double prior = 1;
  /// It takes any value between its degrees.
  bool continuous = false;
  /// Mildest first.
  std::vector<FaultDegree> degrees;
  /// Only for a weakness that the description has already, and that may be worse than it is modelled.
  FaultEdit repair;
  /// Only for a defect of NCCL that the prediction leaves out.
  const Defect* defect = nullptr;
  /// It supposes another release of NCCL than the scenario's.
  bool doubts_release = false;
  /// Where its simulated loss misses the measured one by less than this, it still stays among the causes.
  double kept_within = 0;
};

/// A cause that the model cannot simulate, and that may cost anything up to `most_loss`.
FaultFamily unsimulated_fault(std::string_view code, FaultScope scope, std::string cause, std::string confirm,
                              double most_loss);

/// The faults that could touch the simulator's job, whose healthy prediction is `load`.
std::vector<FaultFamily> fault_catalog(const Simulator& simulator, const NodeLoad& load);

}  // namespace collsim::detail
