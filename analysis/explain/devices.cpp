#include "analysis/explain/devices.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

namespace collsim::detail {

std::string device_label(const Vertex& vertex) {
  if (vertex.kind != Vertex::Kind::Nic) return vertex.name;
  const std::string number = fmt::format("nic{}", vertex.ports.front().number);
  return number == vertex.name ? number : fmt::format("{} ({})", number, vertex.name);
}

std::string gpus_in_words(const std::vector<int>& numbers) {
  std::vector<std::string> names;
  names.reserve(numbers.size());
  for (const int number : numbers) names.push_back(fmt::format("gpu{}", number));
  return in_words(names);
}

std::vector<std::vector<int>> nvlink_islands(const NodeGraph& graph, const std::vector<int>& devices) {
  const auto joined = [&](int a, int b) {
    const auto on_switch = [&](int gpu) { return graph.nvlinks(graph.gpu(gpu), graph.nvswitch()) > 0; };
    return graph.nvlinks(graph.gpu(a), graph.gpu(b)) > 0 || (on_switch(a) && on_switch(b));
  };
  std::vector<std::vector<int>> islands;
  for (const int gpu : devices) {
    std::vector<int> merged{gpu};
    std::erase_if(islands, [&](const std::vector<int>& island) {
      if (std::ranges::none_of(island, [&](int member) { return joined(gpu, member); })) return false;
      merged.insert(merged.end(), island.begin(), island.end());
      return true;
    });
    std::ranges::sort(merged);
    islands.push_back(std::move(merged));
  }
  std::ranges::stable_sort(islands, std::greater<>(), &std::vector<int>::size);
  return islands;
}

}  // namespace collsim::detail
