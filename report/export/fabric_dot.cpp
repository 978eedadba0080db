#include "report/export/fabric_dot.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "core/text.hpp"
#include "report/commands/fabric.hpp"
#include "report/formats/html/markup.hpp"
#include "topology/fabric/graph/bundles.hpp"

namespace collsim::detail {
namespace {

constexpr std::string_view kPlainTile = "#e8edf4";
constexpr std::string_view kThinTile = "#ffd591";
constexpr std::string_view kSlowTile = "#ffa39e";

/// Cables by rate.
struct CableTally {
  std::map<Bandwidth, int, std::greater<>> counts;

  [[nodiscard]] int total() const {
    int sum = 0;
    for (const auto& entry : counts) sum += entry.second;
    return sum;
  }
  [[nodiscard]] std::string text(std::string_view separator) const {
    std::vector<std::string> parts;
    for (const auto& [rate, count] : counts) {
      if (rate > Bandwidth()) parts.push_back(fmt::format("{} x {:g} Gb/s", count, rate.gbits()));
    }
    return join(parts, separator);
  }
};

/// Per switch, a number that it shares with its pod: the switches of its level that reach it without climbing
/// higher, or for leaves, no higher than their spines.
std::vector<int> pods_of(const Cabling& cabling) {
  if (!cabling.groups.empty()) return cabling.groups;
  constexpr int kHighestPod = 8;
  const std::vector<int>& levels = cabling.levels;
  std::vector<int> pods(levels.size());
  for (int level = 1; level <= kHighestPod && (level == 1 || std::ranges::count(levels, level) > 0);
       ++level) {
    std::vector<SwitchGraph::Trunk> below = cabling.graph->trunks;
    std::erase_if(below, [&](const auto& trunk) {
      return std::max(levels[trunk.a.index], levels[trunk.b.index]) > level;
    });
    const std::vector<int> islands = BundleGraph(levels.size(), below).islands();
    for (std::size_t index = 0; index < levels.size(); ++index) {
      if (std::max(levels[index], 1) == level) pods[index] = islands[index];
    }
  }
  return pods;
}

class FabricDrawer {
 public:
  explicit FabricDrawer(const FabricSummary& summary)
      : summary_(summary), graph_(*summary.cabling.graph), tiles_(graph_.switches.size()) {
    for (const FabricSummary::Leaf& leaf : summary.leaves) tiles_[leaf.index].leaf = &leaf;
    for (const FabricSummary::SlowLink& link : summary.slow_links) {
      for (const int end : std::set{link.a, link.b}) ++tiles_[end].slow_links;
    }
    fill_boxes();
    count_cables();
  }

  [[nodiscard]] std::string draw() const {
    std::string text = fmt::format(
        "graph fabric {{\n  graph [label=<{}>, labelloc=t, fontname=Helvetica, fontsize=16, rankdir=LR, "
        "nodesep=0.25, ranksep=0.4, pad=0.2];\n  node [shape=plain, fontname=Helvetica, fontsize=11];\n"
        "  edge [fontname=Helvetica, fontsize=11, color=\"#7b8aa0\"];\n",
        title());
    for (std::size_t box = 0; box < boxes_.size(); ++box)
      text += fmt::format("  b{} [label=<{}>];\n", box, box_table(boxes_[box]));
    if (has_hub()) text += "  hub [shape=ellipse, label=\"every group\\nto every other\"];\n";
    for (const auto& [ends, cables] : lines_) {
      text += fmt::format("  {} -- {} [label=\"{}\", penwidth={:.1f}];\n", node_name(ends.first),
                          node_name(ends.second), cables.text("\\n"), 1 + std::log2(cables.total()) / 2);
    }
    for (std::size_t block = 0; block < summary_.blocks.size(); ++block) {
      text += fmt::format("  block{} [shape=box, label=<{}<br/>{} hosts>];\n", block,
                          dot_label_text(summary_.blocks[block].first), summary_.blocks[block].second.size());
    }
    return text + "}\n";
  }

 private:
  static constexpr int kHub = -1;

  struct Tile {
    int box = 0;
    int slow_links = 0;
    const FabricSummary::Leaf* leaf = nullptr;

    [[nodiscard]] bool thin() const { return leaf != nullptr && leaf->thin; }
  };
  struct Box {
    int level = 0;
    std::vector<int> switches;
    int hosts = 0;
    CableTally to_hosts;
    CableTally inside;
  };

  static std::string node_name(int box) { return box == kHub ? "hub" : fmt::format("b{}", box); }

  /// A line between every two of a dragonfly's groups would hide the groups.
  [[nodiscard]] bool has_hub() const { return !summary_.cabling.groups.empty() && boxes_.size() > 2; }

  void fill_boxes() {
    const std::vector<int> pods = pods_of(summary_.cabling);
    std::map<std::pair<int, int>, int> known;
    for (int index = 0; index < std::ssize(tiles_); ++index) {
      const int level = summary_.cabling.levels[index];
      const auto [box, is_new] = known.try_emplace({level, pods[index]}, boxes_.size());
      if (is_new) boxes_.push_back({.level = level});
      boxes_[box->second].switches.push_back(index);
      tiles_[index].box = box->second;
    }
  }

  void count_cables() {
    for (const SwitchGraph::Host& host : graph_.hosts) {
      std::set<int> reached;
      for (const SwitchGraph::HostCable& cable : host.cables) {
        Box& box = boxes_[tiles_[cable.to.index].box];
        ++box.to_hosts.counts[cable.rate];
        box.hosts += !host.name.empty() && reached.insert(tiles_[cable.to.index].box).second ? 1 : 0;
      }
    }
    for (const SwitchGraph::Trunk& trunk : graph_.trunks) {
      int low = tiles_[trunk.a.index].box;
      int high = tiles_[trunk.b.index].box;
      if (std::pair(boxes_[low].level, low) > std::pair(boxes_[high].level, high)) std::swap(low, high);
      if (low == high) {
        ++boxes_[low].inside.counts[trunk.rate];
      } else if (has_hub()) {
        for (const int box : {low, high})
          ++lines_[box % 2 == 0 ? std::pair(box, kHub) : std::pair(kHub, box)].counts[trunk.rate];
      } else {
        ++lines_[{low, high}].counts[trunk.rate];
      }
    }
  }

  [[nodiscard]] std::string title() const {
    std::string keys;
    const auto add_key = [&](std::string_view colour, std::string_view meaning) {
      keys += fmt::format(R"(<td bgcolor="{}"><font point-size="11">{}</font></td>)", colour, meaning);
    };
    if (std::ranges::any_of(tiles_, &Tile::thin)) add_key(kThinTile, "thin leaf");
    if (!summary_.slow_links.empty()) add_key(kSlowTile, "has slow links");
    return fmt::format(R"(<table border="0" cellspacing="6" cellpadding="4"><tr><td>{}</td>{}</tr></table>)",
                       fabric_counts(summary_), keys);
  }

  [[nodiscard]] std::string tile_cell(int index) const {
    const Tile& tile = tiles_[index];
    std::vector<std::string> details;
    if (tile.leaf != nullptr && !summary_.links)
      details.push_back(fmt::format("{} hosts", tile.leaf->hosts.size()));
    if (tile.thin())
      details.push_back(fmt::format("{} down, {} up", tile.leaf->host_cables, tile.leaf->uplinks));
    if (tile.slow_links > 0) details.push_back(fmt::format("{} slow", tile.slow_links));
    std::string lines = dot_label_text(graph_.switches[index]);
    for (const std::string& detail : details)
      lines += fmt::format(R"(<br/><font point-size="9">{}</font>)", detail);
    return fmt::format(R"(<td bgcolor="{}">{}</td>)",
                       tile.slow_links > 0 ? kSlowTile : (tile.thin() ? kThinTile : kPlainTile), lines);
  }

  [[nodiscard]] std::string box_heading(const Box& box) const {
    std::string heading = fmt::format("<b>{} {}switch{}</b>", box.switches.size(),
                                      summary_.levels > 1 ? level_name(box.level) + " " : "",
                                      box.switches.size() == 1 ? "" : "es");
    if (const std::string cables = box.to_hosts.text(", "); !cables.empty())
      heading += fmt::format("<br/>{} hosts on {}", box.hosts, cables);
    if (const std::string cables = box.inside.text(", "); !cables.empty())
      heading += "<br/>among them " + cables;
    return heading;
  }

  /// In a fabric too large for a tile per switch, a box shows its first, its last and its coloured ones.
  [[nodiscard]] std::string box_table(const Box& box) const {
    constexpr std::size_t kMostTiles = 1000;
    std::vector<std::string> cells;
    bool skipping = false;
    for (const int index : box.switches) {
      const bool shown = tiles_.size() <= kMostTiles || tiles_[index].thin() ||
                         tiles_[index].slow_links > 0 || index == box.switches.front() ||
                         index == box.switches.back();
      if (shown || !skipping) cells.push_back(shown ? tile_cell(index) : "<td>...</td>");
      skipping = !shown;
    }
    const std::size_t columns = std::min<std::size_t>(
        cells.size(), std::max(4.0, std::exp2(std::round(std::log2(cells.size()) / 2.5))));
    std::string table = fmt::format(
        R"(<table style="rounded" color="#7b8aa0" cellborder="0" cellspacing="4" cellpadding="3"><tr><td colspan="{}">{}</td>)",
        columns, box_heading(box));
    for (std::size_t cell = 0; cell < cells.size(); ++cell)
      table += (cell % columns == 0 ? "</tr>\n    <tr>" : "") + cells[cell];
    return table + "</tr></table>";
  }

  const FabricSummary& summary_;
  const SwitchGraph& graph_;
  std::vector<Tile> tiles_;
  std::vector<Box> boxes_;
  std::map<std::pair<int, int>, CableTally> lines_;
};

}  // namespace

std::string dot_label_text(std::string_view text) {
  std::string result;
  for (const char letter : html::escaped(text)) result.append(letter == '\\' ? 2 : 1, letter);
  return result;
}

std::string fabric_to_dot(const FabricSummary& summary) { return FabricDrawer(summary).draw(); }

}  // namespace collsim::detail
