#include "report/export/share_dot.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/text.hpp"
#include "report/export/fabric_dot.hpp"

namespace collsim::detail {
namespace {

/// `link` is null where nothing is shared.
std::string line_between(const std::string& from, const std::string& to, const SharedLink* link) {
  if (link == nullptr) return fmt::format("  {} -- {};\n", from, to);
  const bool full = link->is_full();
  return fmt::format("  {} -- {} [color=\"{}\", penwidth={}, label=<{}<br/>{:.0f}% busy>];\n", from, to,
                     full ? "#cf1322" : "#fa8c16", full ? 4 : 2.5, dot_label_text(link->place()),
                     link->utilization * 100);
}

/// By the jobs on them, the names of leaves.
std::map<std::vector<std::size_t>, std::vector<std::string>> leaves_by_jobs(const ShareResult& result) {
  std::map<std::string, std::vector<std::size_t>> jobs_on;
  std::vector<std::string> in_order;
  for (std::size_t job = 0; job < result.jobs.size(); ++job) {
    for (const std::string& leaf : result.jobs[job].leaves) {
      if (!jobs_on.contains(leaf)) in_order.push_back(leaf);
      jobs_on[leaf].push_back(job);
    }
  }
  std::map<std::vector<std::size_t>, std::vector<std::string>> boxes;
  for (const std::string& leaf : in_order) boxes[jobs_on[leaf]].push_back(leaf);
  return boxes;
}

}  // namespace

std::string share_to_dot(const ShareResult& result) {
  std::string text =
      "graph share {\n  graph [rankdir=LR, nodesep=0.3, ranksep=0.5, pad=0.2];\n"
      "  node [shape=box, style=\"rounded,filled\", color=\"#7b8aa0\", fillcolor=\"#e8edf4\", "
      "fontname=Helvetica, fontsize=11];\n  edge [fontname=Helvetica, fontsize=10, color=\"#7b8aa0\"];\n";
  for (std::size_t index = 0; index < result.jobs.size(); ++index) {
    const JobShare& job = result.jobs[index];
    text += fmt::format("  job{} [fillcolor=\"{}\", label=<<b>{}</b><br/>{}<br/>{:.2f} times as long>];\n",
                        index, job.bottleneck ? "#ffd591" : "white", dot_label_text(job.name),
                        count_of(job.hosts, "host"), job.slowdown());
  }
  const auto boxes = leaves_by_jobs(result);
  const auto fullest = [&](const std::vector<std::string>& leaves, const auto& matches) {
    const auto found = std::ranges::find_if(result.links, [&](const SharedLink& link) {
      return matches(link) && std::ranges::count(leaves, link.leaf) > 0;
    });
    return found == result.links.end() ? nullptr : &*found;
  };
  int number = 0;
  for (const auto& [jobs, leaves] : boxes) {
    const std::string box = fmt::format("leaves{}", number++);
    text += fmt::format("  {} [label=<{}{}>];\n", box, dot_label_text(leaves.front()),
                        leaves.size() > 1 ? fmt::format("<br/>and {} more", leaves.size() - 1) : "");
    for (const std::size_t job : jobs) {
      const auto is_own_port = [&](const SharedLink& link) {
        return !link.host.empty() && std::ranges::count(link.jobs, result.jobs[job].name) > 0;
      };
      text += line_between(fmt::format("job{}", job), box, fullest(leaves, is_own_port));
    }
    if (boxes.size() > 1 || leaves.size() > 1)
      text += line_between(box, "\"the other switches\"",
                           fullest(leaves, [](const SharedLink& link) { return link.host.empty(); }));
  }
  return text + "}\n";
}

}  // namespace collsim::detail
