#include "report/export/chrome_trace.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "report/export/trace_events.hpp"
#include "report/formats/json.hpp"

namespace collsim::detail {
namespace {

void add_trace_transfers(const Timeline& timeline, std::string_view track, TraceEvents& events) {
  std::map<std::pair<Rank, int>, std::vector<const Timeline::Transfer*>> channels;
  for (const auto& transfer : timeline.transfers)
    channels[{transfer.rank, transfer.channel}].push_back(&transfer);
  std::size_t threads = 0;
  Rank named = kNoRank;
  for (auto& [key, transfers] : channels) {
    const auto [rank, channel] = key;
    const std::size_t process = rank + 1;
    if (std::exchange(named, rank) != rank) {
      const GpuRef gpu = timeline.ranks.at(rank);
      events.name("process", process, 0, fmt::format("rank {} (node {} gpu{})", rank, gpu.node, gpu.gpu));
    }
    // Slices of one track may not overlap, so a channel that sends to several peers at once gets further
    // lanes.
    std::vector<double> lane_free;
    std::ranges::stable_sort(transfers, {}, &Timeline::Transfer::start);
    for (const auto* transfer : transfers) {
      const double start = trace_time(transfer->start);
      const std::size_t lane =
          std::ranges::find_if(lane_free, [&](double free) { return free <= start; }) - lane_free.begin();
      const std::size_t thread = timeline.ranks.size() + threads + lane + 1;
      if (lane == lane_free.size()) {
        lane_free.push_back(0);
        events.name(
            "thread", process, thread,
            fmt::format("{} {}{}", track, channel, lane == 0 ? "" : fmt::format(" lane {}", lane + 1)));
      }
      lane_free[lane] = trace_time(transfer->end);
      events.add(fmt::format(
          R"("ph":"X","name":{},"pid":{},"tid":{},"ts":{:.3f},"dur":{:.3f},"args":{{"bytes":{}}})",
          json_string(transfer->activity), process, thread, start, lane_free[lane] - start,
          transfer->size.count()));
    }
    threads += lane_free.size();
  }
}

/// The two directions of a link share their `where`.
std::string trace_counter_name(const LinkInfo& link) {
  if (link.from == link.to) return link.where;
  if (link.from == kNoVertex || link.to == kNoVertex)
    return link.where + (link.to == kNoVertex ? ", out" : ", in");
  if (link.kind == ResourceKind::Pcie) return link.where + (link.from > link.to ? ", up" : ", down");
  using enum LinkRole;
  if (link.role != NvlinkBetweenGpus && link.role != BetweenSockets && link.role != BetweenNumaDomains)
    return link.where + (link.from < link.to ? ", out" : ", in");
  return link.where + (link.from < link.to ? ", forth" : ", back");
}

/// Returns how many links were left out. The first nodes keep theirs whole.
std::size_t add_trace_counters(const Timeline& timeline, TraceEvents& events) {
  constexpr std::size_t kFirstLinkProcess = 10'000'000;
  std::vector<const Timeline::LinkHistory*> links;
  for (const auto& history : timeline.links) links.push_back(&history);
  std::ranges::stable_sort(links, {},
                           [](const auto* history) { return static_cast<unsigned>(history->link.node); });
  std::map<int, std::map<std::string, int>> names;
  std::size_t samples = 0;
  std::size_t left_out = 0;
  for (const auto* history : links) {
    if (samples + history->samples.size() > kMostTraceSamples) {
      ++left_out;
      continue;
    }
    samples += history->samples.size();
    const int node = history->link.node;
    const std::size_t process = kFirstLinkProcess + (node + 1);
    if (!names.contains(node))
      events.name("process", process, 0,
                  node < 0 ? "links of the fabric" : fmt::format("links of node {}", node));
    std::string name = trace_counter_name(history->link);
    if (const int count = ++names[node][name]; count > 1) name += fmt::format(" ({})", count);
    name = json_string(name);
    for (const auto& [time, rate] : history->samples) {
      events.add(fmt::format(R"("ph":"C","name":{},"pid":{},"ts":{:.3f},"args":{{"GB/s":{:.4g}}})", name,
                             process, trace_time(time), std::max(rate.gbytes(), 0.0)));
    }
  }
  return left_out;
}

}  // namespace

std::string chrome_trace(const Timeline& timeline, Notes& notes, std::string_view track) {
  TraceEvents events;
  add_trace_transfers(timeline, track, events);
  const std::size_t links_left_out = add_trace_counters(timeline, events);

  std::vector<std::string> cuts;
  if (timeline.total_transfers > std::ssize(timeline.transfers)) {
    cuts.push_back(fmt::format(
        "the trace is capped at the first {} of {} transfers; a smaller --size or fewer nodes would fit",
        timeline.transfers.size(), timeline.total_transfers));
  }
  if (links_left_out > 0) {
    cuts.push_back(fmt::format("the trace is capped at {} link samples, which leaves out {} of {} links",
                               kMostTraceSamples, links_left_out, timeline.links.size()));
  }
  for (const std::string& cut : cuts) events.cut(cut, notes);
  return events.document(fmt::format(R"("transfers":{},"total_transfers":{})", timeline.transfers.size(),
                                     timeline.total_transfers));
}

}  // namespace collsim::detail
