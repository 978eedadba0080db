#include "planner/nearest_ports.hpp"

#include <algorithm>
#include <numeric>

#include "core/error.hpp"
#include "core/mapped.hpp"
#include "planner/plan_detail.hpp"

namespace collsim::detail {
namespace {

/// Of its host's nets the nearest, and among those the widest.
std::vector<int> nets_without_relay(const PathTable& paths, int gpu) {
  std::vector<int> nets;
  for (int net = 0; net < paths.nets(); ++net) {
    if (paths.net(net).host == paths.gpu(gpu).host) nets.push_back(net);
  }
  if (nets.empty()) throw Error("a GPU has no NIC on its host to post to");
  const auto distance = [&](int net) {
    const DevicePath& path = paths.with_net(gpu, net).receive;
    return std::pair(path.type, -path.width.gbytes());
  };
  const auto least = distance(std::ranges::min(nets, {}, distance));
  std::erase_if(nets, [&](int net) { return distance(net) != least; });
  return nets;
}

/// By GPU of the layout. Those with the least choice come first, and each takes its share of the idlest.
std::vector<std::vector<int>> deal_nets(const PathTable& paths) {
  std::vector<int> gpus(paths.gpus());
  std::iota(gpus.begin(), gpus.end(), 0);
  const auto choices = mapped(gpus, [&](int gpu) { return nets_without_relay(paths, gpu); });
  std::ranges::stable_sort(gpus, {}, [&](int gpu) { return choices[gpu].size(); });
  std::vector<std::vector<int>> dealt = choices;
  std::vector<int> users(paths.nets());
  for (const int gpu : gpus) {
    std::vector<int>& own = dealt[gpu];
    const auto is_rival = [&](const std::vector<int>& other) {
      return std::ranges::find_first_of(other, own) != other.end();
    };
    const std::ptrdiff_t rivals = std::ranges::count_if(choices, is_rival);
    std::ranges::stable_sort(own, {}, [&](int net) { return users[net]; });
    own.resize(std::max<std::ptrdiff_t>(std::ssize(own) / rivals, 1));
    for (const int net : own) ++users[net];
  }
  return dealt;
}

}  // namespace

std::vector<std::vector<int>> nearest_ports(const Plan& plan) {
  const PlanDetail& detail = *plan.detail;
  const auto by_class =
      mapped(detail.classes, [](const DomainClass& kind) { return deal_nets(kind.layout->paths); });
  std::vector<std::vector<int>> ports(plan.size());
  for (Rank rank = 0; rank < plan.size(); ++rank) {
    const int kind = detail.class_of_domain[plan.domain_of_rank[rank]];
    for (const int net : by_class[kind][detail.gpu_of_rank[rank]]) {
      const std::vector<int>& fused = plan.net_devices[detail.classes[kind].net_devices[net]].ports;
      ports[rank].insert(ports[rank].end(), fused.begin(), fused.end());
    }
  }
  return ports;
}

bool has_gpudirect(const NodeGraph& node, int gpu, int port) {
  const VertexId nic = node.nic_with_port(port);
  // NCCL may have been shown a device that is not there, which the routes report.
  if (nic == kNoVertex || node.gpu(gpu) == kNoVertex) return false;
  const std::vector<NetPort>& ports = node.vertex(nic).ports;
  return node.vertex(node.gpu(gpu)).gdr && std::ranges::find(ports, port, &NetPort::number)->gdr;
}

}  // namespace collsim::detail
