#include "analysis/doctor/nearest_preset.hpp"

#include "input/parts/catalogue.hpp"
#include "input/scenario/reader.hpp"
#include "input/text/json/text.hpp"

namespace collsim::detail {

std::optional<std::pair<std::string, Scenario>> nearest_preset(const Scenario& system) {
  const NodeSpec& node = system.node;
  const GpuEntry* own = find_gpu(node.gpu.base);
  std::map<std::tuple<bool, bool, std::ptrdiff_t, bool>, std::string> ranked;
  for (const std::string& name : preset_names()) {
    const Scenario preset = read_scenario(*find_preset(name), ".");
    const GpuEntry* part = find_gpu(preset.node.gpu.base);
    if (own == nullptr || part->board != own->board || part->c2c != own->c2c ||
        gpu_numbers(preset.node).size() != gpu_numbers(node).size() ||
        preset.node.gpu.family != node.gpu.family)
      continue;
    ranked.emplace(
        std::tuple(
            (preset.fabric.kind == FabricSpec::Kind::Efa) != (system.fabric.kind == FabricSpec::Kind::Efa),
            part != own, std::abs(std::ssize(net_ports(preset.node)) - std::ssize(net_ports(node))),
            preset.node.cpu.vendor != node.cpu.vendor),
        name);
  }
  if (ranked.empty()) return std::nullopt;
  const std::string& name = ranked.begin()->second;
  return std::pair(
      name, read_scenario(*find_preset(name), ".", {{"/node/gpu", json_string(own->part.name), name}}));
}

}  // namespace collsim::detail
