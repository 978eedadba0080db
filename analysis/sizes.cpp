#include "analysis/sizes.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.hpp"
#include "core/quantities.hpp"
#include "planner/releases/release.hpp"
#include "spec/experts.hpp"
#include "spec/limits.hpp"

namespace collsim::detail {
namespace {

constexpr Bytes kPartAlignment{16};

Bytes round_down(Bytes size, Bytes unit) { return unit * (size / unit); }

void refuse_endless_range(const SizeRange& range) {
  if (range.factor > 1 && range.min == Bytes()) {
    throw Error(
        "sizes that start at 0 never grow by a factor; start above 0 (-b), or use a step (-f 1 -i STEP)");
  }
  if (range.factor > 1) return;
  if (range.step == Bytes())
    throw Error("sizes never grow; give a factor above 1 (-f) or a step above 0 (-i)");
  const std::int64_t count = (range.max - range.min) / range.step + 1;
  if (count > kMaxSweepSizes) {
    throw Error(fmt::format(
        "{} to {} in steps of {} makes {} sizes, and at most {} are allowed; raise -i or use -f 2",
        format_size(range.min), format_size(range.max), format_size(range.step), count, kMaxSweepSizes));
  }
}

std::vector<Bytes> expand_range(const SizeRange& range) {
  std::vector<Bytes> sizes = {range.min};
  if (range.min >= range.max) return sizes;
  refuse_endless_range(range);
  if (range.factor > 1) {
    while (sizes.back() <= range.max / range.factor) sizes.push_back(sizes.back() * range.factor);
  } else {
    while (sizes.back() <= range.max - range.step) sizes.push_back(sizes.back() + range.step);
  }
  return sizes;
}

}  // namespace

Bytes rounded_size(Bytes size, Collective collective, int ranks, const DataType& dtype) {
  if (!has_part_per_rank(collective)) return round_down(size, dtype.size);
  return round_down(size / ranks, kPartAlignment) * ranks;
}

Bytes memory_limit(const Scenario& scenario) {
  const Bytes memory = scenario.node.gpu.memory;
  Bytes reserve;
  if (runtime_rules(scenario.job.nccl).tests_reserve_memory) {
    reserve = std::min(kGiB * divide_up(memory.count(), (kGiB * 16).count()), kGiB * 4);
  }
  // Send, receive and, when results are checked, the expected values.
  const int buffers = scenario.job.check ? 3 : 2;
  return std::max(Bytes(), (memory / scenario.job.ranks_per_gpu - kGiB - reserve) / buffers);
}

SweepSizes sweep_sizes(const Scenario& scenario, int ranks) {
  const Job& job = scenario.job;
  if (moves_tokens(job.collective)) return {.sizes = token_sizes(job)};
  if (const auto* list = std::get_if<std::vector<Bytes>>(&job.sizes)) return {.sizes = *list};

  SweepSizes sweep;
  SizeRange range = std::get<SizeRange>(job.sizes);
  if (const Bytes limit = memory_limit(scenario); range.max > limit) {
    sweep.reduced_max_size = range.max = limit;
    range.min = std::min(range.min, limit);
  }
  sweep.sizes = expand_range(range);
  for (Bytes& size : sweep.sizes) size = rounded_size(size, job.collective, ranks, job.dtype);
  return sweep;
}

Bytes telling_size(const Scenario& scenario, int ranks, Notes& notes) {
  const auto [sizes, memory_limit] = sweep_sizes(scenario, ranks);
  if (sizes.empty() || std::ranges::max(sizes) == Bytes(0)) {
    throw Error("--size", "no size is left after nccl-tests' rounding and memory limit; give another");
  }
  if (moves_tokens(scenario.job.collective)) return std::ranges::max(sizes);
  const Bytes usual = rounded_size(kGiB, scenario.job.collective, ranks, scenario.job.dtype);
  const Bytes size = std::clamp(usual, std::ranges::min(sizes), std::ranges::max(sizes));
  if (memory_limit && size != usual && size == std::ranges::max(sizes)) {
    notes.warn("size-above-memory",
               fmt::format("GPU memory limits nccl-tests to {}, so that size is taken", format_size(size)));
  }
  return size;
}

}  // namespace collsim::detail
