#include "analysis/faults/lost_trunks.hpp"

#include <algorithm>
#include <set>

#include "core/statistics.hpp"
#include "core/text.hpp"
#include "spec/hosts.hpp"

namespace collsim::detail {
namespace {

/// 12 for "spine12" and for "big/S12".
std::optional<std::int64_t> last_number_in(std::string_view name) {
  name = name.substr(0, name.find_last_of("0123456789") + 1);
  return parse_integer(name.substr(name.find_last_not_of("0123456789") + 1));
}

class TrunkPattern {
 public:
  TrunkPattern(const SwitchGraph& graph, const std::vector<int>& levels)
      : graph_(graph), up_(levels.size()), down_(levels.size()), ports_(levels.size()) {
    for (const SwitchGraph::Trunk& trunk : graph.trunks) {
      for (const auto& [own, far] : {std::pair(trunk.a, trunk.b), std::pair(trunk.b, trunk.a)}) {
        ports_[own.index].insert(own.port);
        if (levels[own.index] >= levels[far.index]) continue;
        up_[own.index][far.index].push_back(own.port);
        down_[far.index].insert(own.index);
      }
    }
    for (const SwitchGraph::Host& host : graph.hosts) {
      for (const SwitchGraph::HostCable& cable : host.cables) ports_[cable.to.index].insert(cable.to.port);
    }
    for (const std::string& name : graph.switches)
      numbered_.emplace(shape_of_name(name), last_number_in(name));
  }

  std::map<int, double> find() && {
    std::vector<bool> seen(up_.size());
    for (int first = 0; first < std::ssize(up_); ++first) {
      if (seen[first] || up_[first].empty()) continue;
      std::vector<int> group = {first};
      std::set<int> spines;
      seen[first] = true;
      for (std::size_t next = 0; next < group.size(); ++next) {
        for (const auto& [spine, ports] : up_[group[next]]) {
          if (!spines.insert(spine).second) continue;
          std::ranges::copy_if(down_[spine], std::back_inserter(group),
                               [&](int leaf) { return !seen[leaf]; });
          for (const int leaf : down_[spine]) seen[leaf] = true;
        }
      }
      keep_spines(group, spines);
      if (group.size() > 1 && !spines.empty()) check_group(group, spines);
    }
    return std::move(lost_);
  }

 private:
  struct Uplinks {
    int cables = 0;
    /// Empty ports between the first of them and the last.
    int holes = 0;
    /// The most of those in a row.
    int widest_gap = 0;
    /// It has as many to each spine.
    bool even = false;
  };

  /// A switch that few of the group reach serves something else, such as storage, unless it is named as only
  /// the spines are, and has a bundle as wide as theirs.
  void keep_spines(const std::vector<int>& group, std::set<int>& above) const {
    const auto shape = [&](int index) { return shape_of_name(graph_.switches[index]); };
    const auto few_reach = [&](int index) { return 2 * down_[index].size() < group.size(); };
    std::set<std::string> shapes;
    std::vector<double> widths;
    for (const int index : above) {
      if (few_reach(index)) continue;
      shapes.insert(shape(index));
      for (const int leaf : down_[index]) widths.push_back(static_cast<double>(up_[leaf].at(index).size()));
    }
    const auto usual = static_cast<std::size_t>(widths.empty() ? 0 : quantile_of(widths, 0.5));
    const auto is_like_spines = [&](int index) {
      const auto is_usual = [&](int leaf) { return up_[leaf].at(index).size() == usual; };
      return shapes.contains(shape(index)) && std::ranges::any_of(down_[index], is_usual);
    };
    shapes.erase(shape(group[0]));
    std::erase_if(above, [&](int index) { return few_reach(index) && !is_like_spines(index); });
  }

  Uplinks uplinks_of(int leaf, const std::set<int>& spines, std::vector<double>& bundles) const {
    std::set<int> ports;
    std::set<std::size_t> widths;
    for (const int spine : spines) {
      const auto bundle = up_[leaf].find(spine);
      const std::size_t before = ports.size();
      if (bundle != up_[leaf].end()) ports.insert(bundle->second.begin(), bundle->second.end());
      widths.insert(ports.size() - before);
      bundles.push_back(static_cast<double>(ports.size() - before));
    }
    if (ports.empty()) return {};
    Uplinks uplinks{.cables = static_cast<int>(ports.size()), .even = widths.size() == 1};
    for (auto port = ports_[leaf].find(*ports.begin()); *port != *ports.rbegin(); ++port) {
      const int gap = *std::next(port) - *port - 1;
      uplinks.holes += gap;
      uplinks.widest_gap = std::max(uplinks.widest_gap, gap);
    }
    return uplinks;
  }

  /// The numbers between those in the spines' names that no switch has.
  [[nodiscard]] int skipped_numbers(const std::set<int>& spines) const {
    const std::string shape = shape_of_name(graph_.switches[*spines.begin()]);
    std::set<std::int64_t> numbers;
    for (const int spine : spines) {
      const auto number = last_number_in(graph_.switches[spine]);
      if (!number || shape_of_name(graph_.switches[spine]) != shape) return 0;
      numbers.insert(*number);
    }
    // Names that skip much follow some other plan, such as the racks'.
    if (2 * (*numbers.rbegin() - *numbers.begin() + 1) > 3 * std::ssize(numbers)) return 0;
    int skipped = 0;
    for (std::int64_t number = *numbers.begin(); number < *numbers.rbegin(); ++number)
      skipped += numbered_.contains({shape, number}) ? 0 : 1;
    return skipped;
  }

  void check_group(const std::vector<int>& group, const std::set<int>& spines) {
    std::vector<double> bundles;
    std::vector<Uplinks> all;
    all.reserve(group.size());
    for (const int leaf : group) all.push_back(uplinks_of(leaf, spines, bundles));
    const auto width = static_cast<int>(quantile_of(bundles, 0.5));
    if (width == 0) return;
    // A gap in the names or in the ports may be a habit of the site, and uplinks need not divide evenly among
    // the spines. So what even the best leaves lack is lost only if it just fills a gap in their ports.
    const int most = std::ranges::max(all, {}, &Uplinks::cables).cables;
    const auto fills_a_gap = [&](int cables) {
      return std::ranges::any_of(
          all, [&](const Uplinks& leaf) { return leaf.cables == most && leaf.holes == cables - most; });
    };
    const int of_spines = width * static_cast<int>(spines.size());
    const int with_gone = of_spines + width * skipped_numbers(spines);
    const auto has_room = [&](const Uplinks& leaf) {
      return leaf.cables == most && with_gone > most && leaf.widest_gap >= with_gone - most;
    };
    const bool lacks_spine =
        with_gone > of_spines && (fills_a_gap(with_gone) || std::ranges::any_of(all, has_room));
    const int due = lacks_spine ? with_gone : fills_a_gap(of_spines) ? of_spines : std::min(most, of_spines);
    for (std::size_t at = 0; at < group.size(); ++at) {
      const Uplinks& leaf = all[at];
      // A leaf for few nodes may get fewer cables.
      const bool may_be_planned = 2 * leaf.cables <= due || (leaf.even && !lacks_spine);
      if (leaf.cables < due && !may_be_planned) lost_[group[at]] = static_cast<double>(due) / leaf.cables;
    }
  }

  const SwitchGraph& graph_;
  /// These three are by switch: its ports to each switch above, the switches below, and all its cabled ports.
  std::vector<std::map<int, std::vector<int>>> up_;
  std::vector<std::set<int>> down_;
  std::vector<std::set<int>> ports_;
  std::set<std::pair<std::string, std::optional<std::int64_t>>> numbered_;
  std::map<int, double> lost_;
};

}  // namespace

std::map<int, double> lost_trunks(const SwitchGraph& graph, const std::vector<int>& levels) {
  return TrunkPattern(graph, levels).find();
}

}  // namespace collsim::detail
