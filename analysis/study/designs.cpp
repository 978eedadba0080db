#include "analysis/study/designs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "analysis/study/hardware.hpp"
#include "core/text.hpp"

namespace collsim::detail {
namespace {

bool uses_sharp(const StudyRow::Result& result) {
  if (!result.step) return result.row.sharp;
  return std::ranges::any_of(result.step->timing.ops,
                             [](const StepTiming::Op& op) { return op.sharp_communicators > 0; });
}

/// "GPU 2", or "GPUs 0-3, 6".
std::string gpu_ranges(const std::set<int>& gpus) {
  std::vector<std::string> ranges;
  for (const int first : gpus) {
    if (gpus.contains(first - 1)) continue;
    int last = first;
    while (gpus.contains(last + 1)) ++last;
    ranges.push_back(first == last ? std::to_string(first) : fmt::format("{}-{}", first, last));
  }
  return (gpus.size() == 1 ? "GPU " : "GPUs ") + join(ranges);
}

/// Where a node's NICs are, by the GPUs that are nearest to them.
class NicPlaces {
 public:
  explicit NicPlaces(const NodeSpec& node) {
    for (int socket = 0; socket < std::ssize(node.sockets); ++socket)
      visit(node.sockets[socket], socket, {}, 0);
  }

  [[nodiscard]] std::string text() const {
    if (cards_ == 0) return "no NIC";
    std::vector<std::string> places;
    for (const auto& [kind, place] : beside_gpus_) {
      places.push_back(fmt::format("{} {}beside {}", place.cards, kind.first ? "behind an inner switch " : "",
                                   gpu_ranges(place.gpus)));
    }
    for (const auto& [socket, cards] : on_cpu_) places.push_back(fmt::format("{} on CPU {}", cards, socket));
    // "8 NICs beside GPUs 0-7" needs no second count.
    const std::string where =
        places.size() == 1 ? places[0].substr(places[0].find(' ') + 1) : "(" + join(places, "; ") + ")";
    return fmt::format("{} of {:g} Gb/s {}", count_of(cards_, "NIC"), fmt::join(gbits_, " and "), where);
  }

 private:
  struct Place {
    int cards = 0;
    std::set<int> gpus;
  };

  /// `near` are the GPUs below the closest switch that has any, which is `switches_up` away.
  void visit(const std::vector<Item>& items, int socket, const std::vector<int>& near, int switches_up) {
    const auto cards = static_cast<int>(std::ranges::count(items, Item::Kind::Nic, &Item::kind));
    if (cards > 0) add(cards, socket, near, switches_up > 0);
    for (const Item& item : items) {
      if (item.kind == Item::Kind::Nic) gbits_.insert(card_rate(item).gbits());
      std::vector<int> below;
      for_each_below(item.children, [&](const Item& child) {
        if (item.kind == Item::Kind::Switch && child.kind == Item::Kind::Gpu) below.push_back(child.number);
      });
      visit(item.children, socket, below.empty() ? near : below, below.empty() ? switches_up + 1 : 0);
    }
  }

  void add(int cards, int socket, const std::vector<int>& near, bool inner) {
    cards_ += cards;
    if (near.empty()) {
      on_cpu_[socket] += cards;
      return;
    }
    Place& place = beside_gpus_[{inner, cards}];
    place.cards += cards;
    place.gpus.insert(near.begin(), near.end());
  }

  int cards_ = 0;
  std::set<double> gbits_;
  /// By whether an inner switch lies between, and by the cards on each switch.
  std::map<std::pair<bool, int>, Place> beside_gpus_;
  std::map<int, int> on_cpu_;
};

std::string setting_phrase(const StudyRow& row, const StudySetting& setting) {
  static const std::map<std::string, std::string> phrases = {
      {"/nodes", "{} nodes"},
      {"/node/preset", "{} nodes"},
      {"/node/gpu", "{} GPUs"},
      {"/node/cpu", "{} CPUs"},
      {"/node/pcie", "{} PCIe links"},
      {"/node/nic_speed", "NICs of {}"},
      {"/fabric/kind", "a fabric of {}"},
      {"/fabric/oversubscription", "a spine that is oversubscribed {}:1"},
      {"/fabric/routing", "{} routing"},
      {"/fabric/nodes_per_leaf", "{} nodes per leaf"},
      {"/fabric/radix", "switches of {} ports"},
      {"/fabric/planes", "{} planes"},
      {"/job/nccl", "NCCL {}"},
      {"/workload/parallel/tp", "{}-way tensor parallelism"},
      {"/workload/parallel/cp", "{}-way context parallelism"},
      {"/workload/parallel/ep", "{}-way expert parallelism"},
      {"/workload/parallel/dp", "{}-way data parallelism"},
      {"/workload/parallel/pp", "a pipeline of depth {}"},
      {"/workload/parallel/expert_tp", "{}-way splitting of experts"},
      {"/workload/parallel/shard", "sharding over {} GPUs"},
      {"/workload/training/micro_batch", "micro-batches of {}"},
      {"/workload/training/virtual_stages", "{}-way interleaving"},
      {"/workload/training/recompute", "{} recomputation"},
      {"/workload/training/sharding", "{} sharding"}};
  if (setting.switches_sharp && !row.results.empty()) {
    if (std::ranges::any_of(row.results, &uses_sharp)) return "SHARP";
    return leaves_sharp_unused(row) ? "SHARP that goes unused" : "no SHARP";
  }
  if (row.scenario && setting.pointer == "/fabric/layout") {
    constexpr std::array kLayouts = {"rail-optimised cabling", "top-of-rack cabling", "a dragonfly"};
    return kLayouts.at(static_cast<std::size_t>(row.scenario->fabric.layout));
  }
  if (setting.pointer == "/fabric/oversubscription" && parse_number(setting.value) == 1)
    return "a full spine";
  if (setting.pointer.starts_with("/job/env/")) {
    const std::string name = setting.pointer.substr(setting.pointer.rfind('/') + 1);
    return setting.value == "null" ? "no " + name : fmt::format("{}={}", name, setting.value);
  }
  const auto phrase = phrases.find(setting.pointer);
  const bool is_plain = setting.value != "null" && setting.value != "none" && !setting.value.starts_with('{');
  if (phrase != phrases.end() && is_plain) return fmt::format(fmt::runtime(phrase->second), setting.value);
  return fmt::format("{} set to {}", setting.name, setting.text);
}

}  // namespace

bool leaves_sharp_unused(const StudyRow& row) {
  return !row.results.empty() && row.scenario->fabric.sharp && std::ranges::none_of(row.results, &uses_sharp);
}

bool are_equally_fast(const std::vector<StudyRow::Result>& one, const std::vector<StudyRow::Result>& other) {
  return std::ranges::equal(one, other, [](const StudyRow::Result& a, const StudyRow::Result& b) {
    return std::abs(a.speed() - b.speed()) <= kEqualSpeeds * std::max(a.speed(), b.speed());
  });
}

std::vector<EqualDesigns> distinct_designs(const StudyResult& result, std::size_t most) {
  std::vector<EqualDesigns> designs;
  for (const StudyRow& row : result.rows) {
    if (row.results.empty()) continue;
    const auto equal = std::ranges::find_if(designs, [&](const EqualDesigns& first) {
      return first.row->status == row.status && first.row->cost <= row.cost &&
             are_equally_fast(first.row->results, row.results);
    });
    if (equal != designs.end()) {
      ++equal->equals;
    } else if (designs.size() < most) {
      designs.push_back({&row});
    }
  }
  return designs;
}

std::string shown_setting(const StudyRow& row, const StudySetting& setting) {
  return setting.switches_sharp && leaves_sharp_unused(row) ? "unused" : setting.text;
}

std::vector<std::string> design_phrases(const Study& study, const StudyRow& row) {
  std::vector<std::string> parts;
  if (row.scenario && !study.place_axes.empty()) parts.push_back(NicPlaces(row.scenario->node).text());
  for (const StudySetting& setting : row.settings) {
    const bool is_placement = std::ranges::any_of(study.place_axes, [&](const PlaceAxis& axis) {
      return setting.name == axis.name || setting.name == axis.speed_name();
    });
    if (!is_placement || !row.scenario) parts.push_back(setting_phrase(row, setting));
  }
  return parts;
}

std::string design_in_words(const Study& study, const StudyRow& row) {
  const std::vector<std::string> phrases = design_phrases(study, row);
  return in_words(phrases, std::ssize(phrases));
}

}  // namespace collsim::detail
