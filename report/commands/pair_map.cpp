#include "report/commands/pair_map.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "input/text/json/text.hpp"
#include "report/commands/comparison.hpp"
#include "report/formats/html/markup.hpp"
#include "spec/hosts.hpp"

namespace collsim::detail::html {
namespace {

constexpr std::size_t kMostMaps = 3;
constexpr std::size_t kMostHostsDrawn = 128;

struct PairColour {
  const char* fill = "";
  const char* meaning = "";
};
constexpr PairColour kSoundPair{"#9cc3e4", "healthy"};
constexpr PairColour kSlowAlike{"#ecd9a0", "like its peers, but below the prediction"};
constexpr PairColour kBehind{"#ee8f84", "behind its peers"};
constexpr PairColour kFarBehind{"#c1271d", "a third or more behind, or wrong values"};
constexpr PairColour kDeadPair{"#23272e", "died"};

const PairColour& colour_of(const ComparedRun& run) {
  if (run.died) return kDeadPair;
  if (run.wrong_values || (run.behind_peers && run.peer_ratio <= 2.0 / 3)) return kFarBehind;
  if (run.behind_peers) return kBehind;
  return run.below_prediction ? kSlowAlike : kSoundPair;
}

class PairMap {
 public:
  PairMap(const Comparison& comparison, const PeerSet& peers) : comparison_(comparison) {
    for (const std::size_t index : peers.runs) add(comparison.runs[index]);
    // A run that died may not have said which test it was.
    for (const ComparedRun& run : comparison.runs) {
      if (run.died && !cells_.contains(pair_of(run))) add(run);
    }
    order_hosts();
    cell_ = std::clamp(900.0 / static_cast<double>(hosts_.size()), 7.0, 34.0);
    font_ = std::min(12.0, cell_);
    std::size_t longest = 0;
    for (const std::string& host : hosts_) longest = std::max(longest, std::min(host.size(), kLongestLabel));
    margin_ = 10 + 0.72 * font_ * static_cast<double>(longest);
  }

  [[nodiscard]] std::string figure(const std::string& title) const {
    const double side = cell_ * static_cast<double>(hosts_.size());
    std::string svg = fmt::format(
        R"(<svg class="map" width="{0:.0f}" viewBox="0 0 {0:.0f} {0:.0f}" font-size="{1:.1f}" role="img" aria-label="{2}">)"
        R"(<rect x="{3:.1f}" y="{3:.1f}" width="{4:.1f}" height="{4:.1f}" fill="#f3f4f6"/>)",
        margin_ + side + 2, font_, escaped(title), margin_, side);
    std::string keys;
    std::set<const PairColour*> used;
    for (const auto& [pair, run] : cells_) {
      if (!places_.contains(pair.first) || !places_.contains(pair.second)) continue;
      const std::size_t a = places_.at(pair.first);
      const std::size_t b = places_.at(pair.second);
      svg += square(a, b, *run) + square(b, a, *run);
      used.insert(&colour_of(*run));
    }
    for (const PairColour* colour : {&kSoundPair, &kSlowAlike, &kBehind, &kFarBehind, &kDeadPair}) {
      if (used.contains(colour))
        keys += fmt::format(R"(<span class="key"><i class="box" style="background:{}"></i>{}</span> )",
                            colour->fill, colour->meaning);
    }
    const std::string part = left_out_ == 0 ? "" : fmt::format("; {} more hosts are not drawn", left_out_);
    return fmt::format(
        "<figure>\n{}{}{}</svg>\n<figcaption><b>{}</b>: busbw in GB/s{}.<br>{}</figcaption>\n</figure>\n",
        svg, labels(), group_frames(), escaped(title), part, keys);
  }

 private:
  static constexpr std::size_t kLongestLabel = 24;
  using HostPair = std::pair<std::string, std::string>;

  static HostPair pair_of(const ComparedRun& run) {
    return run.hosts.size() == 2 ? HostPair(std::minmax(run.hosts[0], run.hosts[1])) : HostPair();
  }

  /// Of repeats, the slowest is drawn.
  void add(const ComparedRun& run) {
    if (run.hosts.size() != 2) return;
    const ComparedRun*& drawn = cells_.try_emplace(pair_of(run), &run).first->second;
    if (run.wrong_values || (run.ratio < drawn->ratio && !drawn->wrong_values)) drawn = &run;
  }

  void order_hosts() {
    std::map<std::string, bool> troubled;
    for (const auto& [pair, run] : cells_) {
      for (const std::string& host : run->hosts)
        troubled[host] = troubled[host] || run->died || run->behind_peers || run->wrong_values;
    }
    for (const auto& [host, in_trouble] : troubled) hosts_.push_back(host);
    std::ranges::sort(hosts_, natural_less);
    std::ranges::stable_sort(
        hosts_, {}, [&](const std::string& host) { return std::pair(!is_pulled(host), !troubled.at(host)); });
    left_out_ = hosts_.size() - std::min(hosts_.size(), kMostHostsDrawn);
    hosts_.resize(hosts_.size() - left_out_);
    std::ranges::sort(hosts_, natural_less);
    std::ranges::stable_sort(hosts_, {}, [&](const std::string& host) { return group_of(host); });
    for (const std::string& host : hosts_) places_.emplace(host, places_.size());
  }

  [[nodiscard]] bool is_pulled(const std::string& host) const {
    return std::ranges::count(comparison_.hosts_to_pull, host, &HostToPull::host) > 0;
  }

  /// The number of groups for a host that is in none.
  [[nodiscard]] std::size_t group_of(const std::string& host) const {
    const HostSets& groups = comparison_.host_groups;
    return std::ranges::find_if(
               groups,
               [&](const auto& group) { return std::ranges::binary_search(group, host, natural_less); }) -
           groups.begin();
  }

  [[nodiscard]] double edge_of(std::size_t place) const {
    return margin_ + cell_ * static_cast<double>(place);
  }

  [[nodiscard]] std::string square(std::size_t row, std::size_t column, const ComparedRun& run) const {
    const PairColour& colour = colour_of(run);
    const double busbw = run.died ? 0 : run.telling_row().measured_busbw.gbytes();
    const std::string outcome = run.died ? "died" : fmt::format("{:.4g} GB/s", busbw);
    std::string svg =
        fmt::format(R"(<rect x="{0:.1f}" y="{1:.1f}" width="{2:.1f}" height="{2:.1f}" fill="{3}">{4}</rect>)",
                    edge_of(column) + 0.5, edge_of(row) + 0.5, cell_ - 1, colour.fill,
                    element("title", fmt::format("{} and {}: {}", hosts_[row], hosts_[column], outcome)));
    if (cell_ < 26) return svg + '\n';
    const bool dark = &colour == &kDeadPair || &colour == &kFarBehind;
    return svg + fmt::format(R"(<text x="{:.1f}" y="{:.1f}" fill="{}" class="figure">{}</text>)"
                             "\n",
                             edge_of(column) + cell_ / 2, edge_of(row) + cell_ / 2, dark ? "#fff" : "#1c2430",
                             run.died ? "&#215;" : fmt::format("{:.{}f}", busbw, busbw < 99.95 ? 1 : 0));
  }

  [[nodiscard]] std::string labels() const {
    std::string svg;
    for (std::size_t place = 0; place < hosts_.size(); ++place) {
      const std::string& host = hosts_[place];
      const std::string name = escaped(host.size() > kLongestLabel
                                           ? "..." + valid_utf8(host.substr(host.size() + 3 - kLongestLabel))
                                           : host);
      svg += fmt::format(
          R"svg(<text x="{0:.1f}" y="{1:.1f}" text-anchor="end"{2}>{3}</text><text transform="translate({1:.1f} {0:.1f}) rotate(-90)"{2}>{3}</text>)svg"
          "\n",
          margin_ - 5, edge_of(place) + cell_ / 2, is_pulled(host) ? R"( class="pulled")" : "", name);
    }
    return svg;
  }

  [[nodiscard]] std::string group_frames() const {
    std::string svg;
    for (std::size_t first = 0, end = 0; first < hosts_.size(); first = end) {
      const std::size_t group = group_of(hosts_[first]);
      while (end < hosts_.size() && group_of(hosts_[end]) == group) ++end;
      if (group == comparison_.host_groups.size()) break;
      svg += fmt::format(
          R"(<rect x="{0:.1f}" y="{0:.1f}" width="{1:.1f}" height="{1:.1f}" fill="none" stroke="#1c2430" stroke-width="2"/>)",
          edge_of(first), edge_of(end) - edge_of(first));
    }
    return svg;
  }

  const Comparison& comparison_;
  std::map<HostPair, const ComparedRun*> cells_;
  std::vector<std::string> hosts_;
  std::map<std::string, std::size_t> places_;
  std::size_t left_out_ = 0;
  double cell_ = 0;
  double font_ = 0;
  double margin_ = 0;
};

}  // namespace

std::string pair_maps(const Comparison& comparison) {
  std::vector<const PeerSet*> tests;
  for (const PeerSet& peers : comparison.peer_sets) {
    if (peers.trials > 1 && comparison.runs[peers.runs.front()].hosts.size() == 2) tests.push_back(&peers);
  }
  std::ranges::stable_sort(tests, std::greater<>(), [&](const PeerSet* peers) {
    return std::ranges::count_if(peers->runs,
                                 [&](auto index) { return comparison.runs[index].behind_peers; });
  });
  tests.resize(std::min(tests.size(), kMostMaps));
  std::string figures;
  for (const PeerSet* peers : tests)
    figures += PairMap(comparison, *peers).figure(test_title(comparison.runs[peers->runs.front()]));
  return figures;
}

}  // namespace collsim::detail::html
