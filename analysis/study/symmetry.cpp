#include "analysis/study/symmetry.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "spec/numa.hpp"

namespace collsim::detail {
namespace {

/// Whether some device is special by its name or number, which a map of the wiring would not keep.
bool singles_out_devices(const Scenario& scenario, const std::vector<Measure>& measures) {
  const auto names_devices = [](const auto& variable) {
    return variable.first == "NCCL_IB_HCA" || variable.first.starts_with("NCCL_TESTS_SPLIT");
  };
  const auto has_special_ranks = [&](const Measure& measure) {
    if (measure.is_step) return true;
    using enum Collective;
    const Collective collective = measure.collective.value_or(scenario.job.collective);
    if (moves_tokens(collective)) return scenario.job.experts && scenario.job.experts->skew > 1;
    return collective != AllReduce && collective != AllGather && collective != ReduceScatter &&
           collective != AllToAll;
  };
  return scenario.advertised || scenario.fabric.graph ||
         std::ranges::any_of(scenario.job.env, names_devices) ||
         std::ranges::any_of(
             scenario.faults,
             [](const Fault& fault) { return !fault.device.empty() || !fault.fabric_switch.empty(); }) ||
         std::ranges::any_of(measures, has_special_ranks);
}

/// Finds automorphisms of a node: a tree of sockets, switches and devices, with NVLinks between its GPUs.
class NodeAutomorphisms {
 public:
  NodeAutomorphisms(const Scenario& scenario, const std::vector<StudySlot>& slots) : slots_(slots) {
    for (const NvlinkBundle& bundle : scenario.node.nvlinks)
      nvlinks_[std::minmax(bundle.gpu, bundle.peer)] = bundle.count;
    Item root{.kind = Item::Kind::Numa};
    const NodeSpec node = with_stated_numa(scenario.node);
    for (const auto& socket : node.sockets)
      root.children.push_back({.kind = Item::Kind::Numa, .children = socket});
    add(root, -1, scenario.job.devices);
    // Only NVLinks can make a map fail, so vertices with GPUs below go first. Parents stay before children.
    order_.resize(vertices_.size());
    std::iota(order_.begin(), order_.end(), 0);
    std::stable_partition(order_.begin(), order_.end(),
                          [&](int vertex) { return vertices_[vertex].holds_gpu; });
  }

  /// From the last vertex back: with all earlier ones held still, finds a map to each vertex that the maps so
  /// far cannot take it to. Together these generate every automorphism.
  std::vector<SlotPermutation> generators() {
    std::vector<SlotPermutation> found;
    std::vector<int> orbit(vertices_.size());
    std::iota(orbit.begin(), orbit.end(), 0);
    for (std::size_t level = order_.size(); level-- > 1;) {
      const int vertex = order_[level];
      for (const int sibling : vertices_[vertices_[vertex].parent].children) {
        if (orbit[sibling] == orbit[vertex] || !find_map(level, sibling)) continue;
        for (std::size_t moved = 0; moved < orbit.size(); ++moved) {
          const int from = orbit[moved];
          const int to = orbit[image_[moved]];
          if (from != to) std::ranges::replace(orbit, from, to);
        }
        SlotPermutation permutation = on_slots();
        if (!std::ranges::is_sorted(permutation)) found.push_back(std::move(permutation));
      }
    }
    return found;
  }

 private:
  static constexpr int kNone = -2;
  /// A search that runs out only leaves equal placements to be simulated apart.
  static constexpr int kSearchSteps = 20'000;

  struct TreeVertex {
    int parent = -1;
    std::vector<int> children;
    /// Equal for vertices whose subtrees look alike, NVLinks between GPUs aside.
    int shape = 0;
    int gpu = kNone;
    int slot = kNone;
    bool holds_gpu = false;
  };

  int add(const Item& item, int parent, const std::vector<int>& used_gpus) {
    const int id = static_cast<int>(vertices_.size());
    vertices_.emplace_back();
    TreeVertex vertex{.parent = parent, .holds_gpu = item.kind == Item::Kind::Gpu};
    std::string look = fmt::format("{} {} {} {} {}", static_cast<int>(item.kind), name_of(item.link),
                                   item.gdr, item.pci_id, item.is_virtual);
    for (const NetPort& port : item.ports)
      look += fmt::format(" port {} {} {}", port.speed.gbits(), port.gdr, port.latency.us());
    if (item.kind == Item::Kind::Gpu) {
      vertex.gpu = item.number;
      look += fmt::format(" {} {}", std::ranges::count(used_gpus, item.number),
                          nvlinks(item.number, NvlinkBundle::kSwitch));
    }
    const auto slot =
        std::ranges::find_if(slots_, [&](const StudySlot& candidate) { return candidate.is(item); });
    if (slot != slots_.end()) {
      vertex.slot = static_cast<int>(slot - slots_.begin());
      look += fmt::format(" slot {}", slot->axes);
    }
    std::vector<int> shapes;
    for (const Item& child : item.children) {
      vertex.children.push_back(add(child, id, used_gpus));
      shapes.push_back(vertices_[vertex.children.back()].shape);
      vertex.holds_gpu |= vertices_[vertex.children.back()].holds_gpu;
    }
    std::ranges::sort(shapes);
    vertex.shape = shapes_.try_emplace({look, shapes}, static_cast<int>(shapes_.size())).first->second;
    vertices_[id] = std::move(vertex);
    return id;
  }

  [[nodiscard]] int nvlinks(int a, int b) const {
    const auto bundle = nvlinks_.find(std::minmax(a, b));
    return bundle == nvlinks_.end() ? 0 : bundle->second;
  }

  /// Leaves in `image_` a map that holds the vertices before `level` still and takes the next to `target`.
  bool find_map(std::size_t level, int target) {
    image_.assign(vertices_.size(), kNone);
    taken_.assign(vertices_.size(), false);
    for (std::size_t i = 0; i < level; ++i) {
      image_[order_[i]] = order_[i];
      taken_[order_[i]] = true;
    }
    steps_left_ = kSearchSteps;
    return extend(level, target);
  }

  bool extend(std::size_t level, int target) {
    if (!fits(level, target) || --steps_left_ < 0) return false;
    image_[order_[level]] = target;
    taken_[target] = true;
    if (level + 1 == order_.size()) return true;
    for (const int next : vertices_[image_[vertices_[order_[level + 1]].parent]].children) {
      if (extend(level + 1, next)) return true;
    }
    taken_[target] = false;
    return false;
  }

  [[nodiscard]] bool fits(std::size_t level, int target) const {
    const TreeVertex& from = vertices_[order_[level]];
    const TreeVertex& to = vertices_[target];
    if (taken_[target] || from.shape != to.shape) return false;
    if (from.gpu == kNone) return true;
    return std::all_of(order_.begin(), order_.begin() + static_cast<std::ptrdiff_t>(level), [&](int earlier) {
      return nvlinks(from.gpu, vertices_[earlier].gpu) == nvlinks(to.gpu, vertices_[image_[earlier]].gpu);
    });
  }

  [[nodiscard]] SlotPermutation on_slots() const {
    SlotPermutation permutation(slots_.size());
    for (std::size_t vertex = 0; vertex < vertices_.size(); ++vertex) {
      if (vertices_[vertex].slot != kNone)
        permutation[vertices_[vertex].slot] = vertices_[image_[vertex]].slot;
    }
    return permutation;
  }

  const std::vector<StudySlot>& slots_;
  std::map<std::pair<int, int>, int> nvlinks_;
  std::map<std::pair<std::string, std::vector<int>>, int> shapes_;
  std::vector<TreeVertex> vertices_;
  /// The order in which vertices are mapped.
  std::vector<int> order_;
  std::vector<int> image_;
  std::vector<bool> taken_;
  int steps_left_ = 0;
};

}  // namespace

std::vector<SlotPermutation> slot_symmetries(const Scenario& scenario, const std::vector<StudySlot>& slots,
                                             const std::vector<Measure>& measures) {
  if (slots.size() < 2 || singles_out_devices(scenario, measures)) return {};
  return NodeAutomorphisms(scenario, slots).generators();
}

}  // namespace collsim::detail
