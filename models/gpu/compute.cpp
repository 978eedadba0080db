#include "models/gpu/compute.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "spec/parts.hpp"

namespace collsim::detail {
namespace {

constexpr GpuHandle<double> kMatmulEfficiency{
    .name = "compute.{}.matmul_efficiency",
    .meaning = "The share of the datasheet's FLOP/s that large matrix products sustain",
    .spread = 0.2,
    .maximum = 1};
constexpr GpuHandle<double> kAttentionEfficiency{
    .name = "compute.{}.attention_efficiency",
    .meaning = "The same for a fused attention kernel, on the FLOPs that a causal mask leaves",
    .spread = 0.15,
    .maximum = 1};
constexpr GpuHandle<double> kMemoryEfficiency{
    .name = "compute.{}.memory_efficiency",
    .meaning = "The share of the datasheet's memory bandwidth at which a layer's tensors move",
    .usual = 0.75,
    .spread = 0.3,
    .maximum = 1};
constexpr Handle<Duration> kKernelGap{
    .name = "compute.kernel_gap",
    .meaning = "What each compute kernel loses to its launch, start and tail",
    .priors = {10},
    .spread = 0.7};
constexpr Handle<double> kSpeedVariation{
    .name = "compute.speed_variation",
    .meaning = "The standard deviation of compute time among GPUs of one model, as a share of its mean",
    .priors = {0.015},
    .spread = 0.7};
constexpr Handle<double> kLeastComputeShare{
    .name = "compute.least_share",
    .meaning = "The share of its rate that compute keeps, however many blocks of collectives run beside it",
    .priors = {0.5},
    .maximum = 1};
constexpr Handle<Bytes> kReservedMemory{
    .name = "compute.reserved_memory",
    .meaning = "The GPU memory that CUDA, NCCL and the allocator keep from a model",
    .priors = {2048}};

constexpr double kUnfittedSpread = 0.2;
constexpr GpuHandle<double> kComputeSpread{
    .name = "compute.{}.spread",
    .meaning = "The scale of the error in the logarithm of a step's compute time",
    .usual = kUnfittedSpread};

double rate_over_16_bits(const GpuPart& gpu, Bytes operand) {
  if (operand == Bytes(1)) return is_capable(gpu, Capability::Fp8) ? 2 : 1;
  if (operand == Bytes(4)) return is_capable(gpu, Capability::Tf32) ? 0.5 : 0.125;
  return 1;
}

/// A step waits for its slowest GPU. Of n normal values, the largest is about this many deviations out.
double deviations_of_slowest(int gpus) { return std::sqrt(2 * std::log(gpus)); }

Duration time_of_flop(double tflops) { return Duration::from_us(1e-6 / tflops); }

}  // namespace

void declare_compute_parameters(ParameterTable& table) {
  table.add(kMatmulEfficiency, kAttentionEfficiency, kMemoryEfficiency, kKernelGap, kSpeedVariation,
            kLeastComputeShare, kReservedMemory, kComputeSpread);
}

Bytes reserved_gpu_memory(const Parameters& parameters) { return kReservedMemory.in(parameters); }

ComputeModel::ComputeModel(const Parameters& parameters, const GpuPart& gpu, int gpus,
                           const Training& training) {
  if (const auto rate = training.measured_tflops) {
    each_ = {.matmul = time_of_flop(*rate), .attention = time_of_flop(*rate)};
    return;
  }
  const Bytes operand = training.fp8 ? Bytes(1) : training.element;
  const Datasheet& sheet = datasheet_for(gpu);
  const double matmul_peak = sheet.tflops * rate_over_16_bits(gpu, operand);
  each_ = {.matmul = time_of_flop(matmul_peak * kMatmulEfficiency.in(parameters, gpu.family)),
           .attention = time_of_flop(std::min(sheet.tflops, matmul_peak) *
                                     kAttentionEfficiency.in(parameters, gpu.family)),
           .memory = Bytes(1) / (sheet.memory_rate * kMemoryEfficiency.in(parameters, gpu.family)),
           .kernels = kKernelGap.in(parameters)};
  each_ = each_ * (1 + kSpeedVariation.in(parameters)*deviations_of_slowest(gpus));
  block_pool_ = {sheet.multiprocessors, kLeastComputeShare.in(parameters)};
  spread_ = kComputeSpread.in(parameters, gpu.family);

  const char* remedy = "; \"compute_tflops\" gives a measured rate";
  if (!sheet.describes(gpu)) {
    notes_.warn("compute-stand-in",
                fmt::format("the compute rate of {} is not known, so that of {} stands in{}", gpu.name,
                            sheet.part, remedy));
  }
  const bool has_experts = training.model.experts.has_value();
  if (!sheet.describes(gpu) || operand != Bytes(2) || has_experts) spread_ = kUnfittedSpread;
  if (spread_ == kUnfittedSpread) {
    notes_.warn(
        "compute-unfitted",
        fmt::format("no measured step stands behind {}-bit compute{} on {}, so the interval is wider{}",
                    8 * operand.count(), has_experts ? " of experts" : "", gpu.name, remedy));
  }
}

ComputeTimes ComputeModel::times(const ComputeWork& work) const {
  return {each_.matmul * work.matmul, each_.attention * work.attention, each_.memory * work.memory,
          each_.kernels * work.kernels};
}

}  // namespace collsim::detail
