#include "models/nvlink/nvls.hpp"
#include <algorithm>
#include "spec/parts.hpp"

namespace collsim::detail {
namespace {

constexpr NvlinkHandle kMultimemEfficiency{.name = "nvlink.{}.multimem_efficiency",
                                           .meaning = "Payload over signalling rate for NVLS",
                                           .spread = 0.08,
                                           .source = "https://github.com/NVIDIA/nccl/issues/1455",
                                           .maximum = 1};
constexpr Handle<double> kMemberCost{
    .name = "nvlink.multimem_member_cost",
    .meaning = "What each GPU of a group beyond eight adds to the time of NVLS traffic",
    .priors = {0.001},
    .spread = 1};
constexpr Handle<Duration> kMultimemLatency{
    .name = "nvlink.multimem_latency",
    .meaning = "What a reduction or multicast in the NVSwitch adds to a hop",
    .priors = {1},
    .spread = 0.6};

}  // namespace

void declare_nvls_parameters(ParameterTable& table) {
  table.add(kMultimemEfficiency, kMemberCost, kMultimemLatency);
}

Bandwidth nvls_rate(const Parameters& parameters, const NodeSpec& node, int links) {
  constexpr int kFirstWithMultimem = 4;
  const std::string_view generation = nvlink_name(std::max(node.gpu.nvlink_generation, kFirstWithMultimem));
  return node.gpu.nvlink_rate * links * kMultimemEfficiency.in(parameters, generation);
}

double nvls_group_cost(const Parameters& parameters, std::size_t members) {
  constexpr std::size_t kBoardGpus = 8;
  if (members <= kBoardGpus) return 1;
  return 1 + kMemberCost.in(parameters) * static_cast<double>(members - kBoardGpus);
}

Duration nvls_latency(const Parameters& parameters) { return kMultimemLatency.in(parameters); }

void add_nvls_traffic(Segment& segment, sim::LinkId first, const SwitchPort& port,
                      sim::LinkId LinkPair::*direction, float weight, bool shares_gpu) {
  segment.links.push_back({first + port.nvls.*direction, weight});
  if (shares_gpu) segment.links.push_back({first + port.plain.*direction, weight});
}

}  // namespace collsim::detail
