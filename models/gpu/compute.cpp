#include "models/gpu/compute.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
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
constexpr GpuHandle<double> kPyTorchAttention{
    .name = "compute.{}.pytorch_attention",
    .meaning = "The rate of PyTorch's own attention kernel over that of Transformer Engine's",
    .usual = 1,
    .spread = 0.15};
constexpr Handle<double> kPyTorchPasses{
    .name = "compute.pytorch_passes",
    .meaning = "How many times as often plain PyTorch passes over a tensor as Megatron's fused kernels do",
    .priors = {1.5},
    .spread = 0.4};
constexpr Handle<double> kNarrowSpeedup{
    .name = "compute.fp8_speedup",
    .meaning = "The sustained rate of 8-bit products over that of 16-bit ones",
    .priors = {1.77},
    .spread = 0.06,
    .source = "bench/gpu_compute.py"};
constexpr Handle<Duration> kExpertLaunch{
    .name = "compute.expert_launch",
    .meaning = "How long a GPU waits in each pass while its host starts the kernels of one expert",
    .priors = {100},
    .spread = 0.3};
constexpr Handle<double> kExpertSlowdown{
    .name = "compute.expert_slowdown",
    .meaning =
        "How much longer a model with experts computes, through padding, uneven load and unfused kernels",
    .priors = {1},
    .spread = 0.5};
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

constexpr Handle<double> kExpertSpread{
    .name = "compute.expert_spread",
    .meaning = "The same for a model with experts, whose kernels and routing differ more between stacks",
    .priors = {kUnfittedSpread}};

constexpr std::array kAmountsOfWork = {
    &ComputeWork::matmul,   &ComputeWork::narrow,      &ComputeWork::attention, &ComputeWork::exponentials,
    &ComputeWork::operands, &ComputeWork::elementwise, &ComputeWork::kernels,   &ComputeWork::experts};
/// The attention efficiency is stated for heads of 128: seven products of 256 FLOPs to two exponentials.
constexpr double kStatedFlopsPerExponential = 896;
/// No product sustains more of the peak, whatever power it may draw.
constexpr double kMostOfPeak = 0.95;

/// Tensor cores run into the power limit, and power grows with the cube of the clock.
double sustained_share(double efficiency, const Datasheet& sheet, const Datasheet& reference) {
  const double power = sheet.watts / sheet.tflops / (reference.watts / reference.tflops);
  return std::min(efficiency * std::cbrt(power), std::max(efficiency, kMostOfPeak));
}

/// A step waits for its slowest GPU. Of n normal values, the largest is about this many deviations out.
double deviations_of_slowest(int gpus) { return std::sqrt(2 * std::log(gpus)); }

double us_per_flop(double tflops) { return 1e-6 / tflops; }

}  // namespace

void declare_compute_parameters(ParameterTable& table) {
  table.add(kMatmulEfficiency, kAttentionEfficiency, kPyTorchAttention, kPyTorchPasses, kNarrowSpeedup,
            kExpertSlowdown, kExpertLaunch, kMemoryEfficiency, kKernelGap, kSpeedVariation,
            kLeastComputeShare, kReservedMemory, kComputeSpread, kExpertSpread);
}

Bytes reserved_gpu_memory(const Parameters& parameters) { return kReservedMemory.in(parameters); }

ComputeWork& ComputeWork::operator+=(const ComputeWork& other) {
  for (const auto amount : kAmountsOfWork) this->*amount += other.*amount;
  return *this;
}

ComputeWork ComputeWork::operator*(double factor) const {
  ComputeWork scaled = *this;
  for (const auto amount : kAmountsOfWork) scaled.*amount *= factor;
  return scaled;
}

ComputeModel::ComputeModel(const Parameters& parameters, const GpuPart& gpu, int gpus,
                           const Training& training) {
  if (const auto rate = training.measured_tflops) {
    each_.matmul = each_.narrow = each_.attention = us_per_flop(*rate);
    return;
  }
  const Datasheet& sheet = datasheet_for(gpu);
  const Datasheet& reference = reference_datasheet(gpu);
  const bool is_wide = training.element == Bytes(4);
  const double peak = sheet.tflops * (is_wide ? (is_capable(gpu, Capability::Tf32) ? 0.5 : 0.125) : 1);
  const bool is_plain = training.stack == Stack::PyTorch;
  each_.matmul =
      us_per_flop(peak * sustained_share(kMatmulEfficiency.in(parameters, gpu.family), sheet, reference));
  each_.narrow = each_.matmul / (training.fp8 ? kNarrowSpeedup.in(parameters) : 1);
  each_.attention =
      us_per_flop(peak * sustained_share(kAttentionEfficiency.in(parameters, gpu.family), sheet, reference) *
                  (is_plain ? kPyTorchAttention.in(parameters, gpu.family) : 1) *
                  (1 + reference.flops_per_exponential / kStatedFlopsPerExponential));
  each_.exponentials = each_.attention * sheet.flops_per_exponential;
  each_.operands = (Bytes(1) / (sheet.memory_rate * kMemoryEfficiency.in(parameters, gpu.family))).us();
  each_.elementwise = each_.operands * (is_plain ? kPyTorchPasses.in(parameters) : 1);
  each_.kernels = kKernelGap.in(parameters).us();
  const bool has_experts = training.model.experts.has_value();
  if (has_experts) {
    each_ = each_ * kExpertSlowdown.in(parameters);
    each_.experts = kExpertLaunch.in(parameters).us();
  }
  each_ = each_ * (1 + kSpeedVariation.in(parameters)*deviations_of_slowest(gpus));
  block_pool_ = {sheet.multiprocessors, kLeastComputeShare.in(parameters)};

  const char* remedy = "; \"compute_tflops\" gives a measured rate";
  if (!sheet.describes(gpu)) {
    notes_.warn("compute-stand-in",
                fmt::format("the compute rate of {} is not known, so that of {} stands in{}", gpu.name,
                            sheet.part, remedy));
  }
  // The measured steps are of each family's fastest parts.
  const bool is_like_measured = sheet.describes(gpu) && !is_wide && sheet.tflops >= reference.tflops;
  spread_ = is_like_measured ? kComputeSpread.in(parameters, gpu.family) : kUnfittedSpread;
  if (spread_ == kUnfittedSpread) {
    notes_.warn("compute-unfitted",
                fmt::format("no measured step stands behind {}compute on {}, so the interval is wider{}",
                            is_wide ? "32-bit " : "", gpu.name, remedy));
  }
  if (has_experts) spread_ = std::max(spread_, kExpertSpread.in(parameters));
}

ComputeTimes ComputeModel::times(const ComputeWork& work) const {
  const auto time = [&](double ComputeWork::*first, double ComputeWork::*second) {
    return Duration::from_us(each_.*first * work.*first + each_.*second * work.*second);
  };
  return {time(&ComputeWork::matmul, &ComputeWork::narrow),
          time(&ComputeWork::attention, &ComputeWork::exponentials),
          time(&ComputeWork::operands, &ComputeWork::elementwise),
          time(&ComputeWork::kernels, &ComputeWork::experts)};
}

}  // namespace collsim::detail
