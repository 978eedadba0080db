#include "models/gpu/kernel.hpp"

#include "planner/releases/release.hpp"
#include "spec/parts.hpp"

namespace collsim::detail {
namespace {

constexpr GpuHandle<Duration> kKernelOverhead{.name = "gpu.{}.kernel_overhead",
                                              .meaning = "Start and end of a queued kernel",
                                              .spread = 0.25,
                                              .source = "https://github.com/NVIDIA/nccl-tests/issues/123"};
constexpr GpuHandle<Duration> kStartPerBlock{.name = "gpu.{}.start_per_block",
                                             .meaning = "What each further block adds to a kernel's start",
                                             .usual = 0.04,
                                             .spread = 0.9};
constexpr Handle<Duration> kWorkFetch{
    .name = "host.work_fetch",
    .meaning =
        "From NCCL 2.13 to 2.21, the time for a kernel's further blocks to fetch their work from host memory",
    .priors = {4},
    .spread = 0.7};
constexpr Handle<Duration> kWorkFetchPerBlock{
    .name = "host.work_fetch_per_block",
    .meaning = "Before NCCL 2.13, the time for each further block to fetch its work from host memory",
    .priors = {0.8},
    .spread = 0.7};
constexpr GpuHandle<Duration> kGraphOverhead{.name = "gpu.{}.graph_overhead",
                                             .meaning = "Start and end of a kernel inside a CUDA graph",
                                             .spread = 0.25};
constexpr Handle<Duration> kSymmetricOverhead{
    .name = "block.symmetric_overhead",
    .meaning = "Start and end of a symmetric kernel that is launched while the one before it ends",
    .priors = {1},
    .spread = 0.5,
    .source = "estimate: an empty kernel in a CUDA graph, and loading its flags"};
constexpr Handle<Duration> kStartPerWarp{
    .name = "block.start_per_warp",
    .meaning = "What each warp adds to a kernel's start where the kernel calls the algorithm's function",
    .priors = {0.25},
    .spread = 0.5};
constexpr Handle<Duration> kLlStartPerWarp{
    .name = "block.ll_start_per_warp",
    .meaning = "The same with LL, whose functions save fewer registers",
    .priors = {0.13},
    .spread = 0.5};
constexpr Handle<Duration> kSimpleSetup{.name = "block.simple_setup",
                                        .meaning = "Loading and saving the state of Simple's connections",
                                        .priors = {1.3},
                                        .spread = 0.5};

constexpr Handle<Duration> kSendSetup{.name = "block.send_setup",
                                      .meaning = "Dealing a block's sends and receives to its warps",
                                      .priors = {0.8},
                                      .spread = 0.6};
constexpr Handle<Duration> kStartPerRank{
    .name = "block.start_per_rank",
    .meaning = "What the kernel of each further rank on the same GPU adds to a start",
    .priors = {0.15},
    .spread = 0.6};

bool is_symmetric(const Shape& shape) { return traits_of(shape.algorithm).serves == Serves::Windows; }

/// Where it can be, a symmetric kernel is a programmatic dependent launch, which overlaps a running kernel.
Duration start_and_end(const Parameters& parameters, const GpuPart& gpu, const Job& job, const Shape& shape) {
  if (is_symmetric(shape) && is_capable(gpu, Capability::DependentLaunch) && !job.blocking)
    return kSymmetricOverhead.in(parameters);
  return (job.cuda_graph ? kGraphOverhead : kKernelOverhead).in(parameters, gpu.family);
}

/// A CUDA graph keeps its kernels' work in the GPU's memory.
Duration work_fetch(const Parameters& parameters, const Job& job, int blocks) {
  const RuntimeRules rules = runtime_rules(job.nccl);
  if (blocks == 1 || job.cuda_graph || rules.work_in_kernel_arguments) return {};
  return rules.fetches_work_per_block ? kWorkFetchPerBlock.in(parameters) * (blocks - 1)
                                      : kWorkFetch.in(parameters);
}

}  // namespace

void declare_kernel_parameters(ParameterTable& table) {
  table.add(kKernelOverhead, kStartPerBlock, kWorkFetch, kWorkFetchPerBlock, kGraphOverhead,
            kSymmetricOverhead, kStartPerWarp, kLlStartPerWarp, kSimpleSetup, kSendSetup, kStartPerRank);
}

Duration kernel_overhead(const Parameters& parameters, const GpuPart& gpu, const Job& job,
                         const Schedule& schedule) {
  const Shape& shape = schedule.shape();
  Duration overhead = start_and_end(parameters, gpu, job, shape);
  const int blocks = schedule.blocks();
  if (blocks > 1) overhead += kStartPerBlock.in(parameters, gpu.family) * (blocks - 1);
  if (const int warps = schedule.calling_threads() / kWarp; warps > 0)
    overhead += (shape.protocol == Protocol::LL ? kLlStartPerWarp : kStartPerWarp).in(parameters)*warps;
  // Symmetric kernels have no connections.
  if (shape.protocol == Protocol::Simple && !is_symmetric(shape)) overhead += kSimpleSetup.in(parameters);
  if (is_point_to_point(shape.collective)) overhead += kSendSetup.in(parameters);
  if (job.ranks_per_gpu > 1) overhead += kStartPerRank.in(parameters) * (job.ranks_per_gpu - 1);
  return overhead + work_fetch(parameters, job, blocks);
}

}  // namespace collsim::detail
