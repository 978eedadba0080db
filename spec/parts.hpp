// What data/parts/ says of a GPU or CPU, beyond what a scenario can change.
#pragma once

#include <string>
#include <vector>

#include "spec/node.hpp"

namespace collsim::detail {

/// What a GPU can do by its compute capability.
enum class Capability {
  /// Tensor cores multiply 32-bit matrices.
  Tf32,
  Fp8,
  /// NCCL's copy loops keep twice as many loads under way.
  DeepUnrolling,
  /// A kernel can start while the one before it ends.
  DependentLaunch,
  /// A NIC's writes become visible in order, without a flush.
  OrderedRdma,
  PeerReads
};
bool is_capable(const GpuPart& gpu, Capability capability);

/// What a GPU's maker states of a built-in part.
struct Datasheet {
  std::string part;
  int sm = 0;
  /// Tensor cores on dense 16-bit matrices with 32-bit sums.
  double tflops = 0;
  Bandwidth memory_rate;
  int multiprocessors = 0;
  /// The board's power limit.
  double watts = 0;
  /// What its tensor cores do in the time of one exponential, which each score of attention needs.
  double flops_per_exponential = 0;

  /// Whether the GPU is named as this model, as "h100-cut" is an H100.
  [[nodiscard]] bool describes(const GpuPart& gpu) const;
};

std::vector<std::string> gpu_family_names();
/// Within the GPU's family: that of the part that its name begins with, or of its base, or the first of the
/// nearest sm.
const Datasheet& datasheet_for(const GpuPart& gpu);
/// That of its family's first part, for which the family's parameters are stated.
const Datasheet& reference_datasheet(const GpuPart& gpu);
/// Its memory's rate over that part's.
double relative_memory_rate(const GpuPart& gpu);

/// The nearest NVLink generation that has parameters: "gen4", for example.
std::string_view nvlink_name(int generation);

/// CPUs whose way from PCIe to memory is built alike, and that so share parameters.
struct CpuDesign {
  std::string name;
  std::vector<std::string> parts;
  /// Per socket.
  int most_numa_domains = 1;
  /// The I/O die has four, as an EPYC's has.
  bool has_quadrants = false;
  /// Ordered access is slow where consecutive lines of a buffer lie in different quadrants.
  bool interleaves_slowly = false;
  /// The settings of `Bios` apply to it.
  bool has_bios = false;
};

std::vector<std::string> cpu_family_names();
/// A design without any of these features if the CPU is not known.
const CpuDesign& design_of(const CpuPart& cpu);

}  // namespace collsim::detail
