#include "sim/rates/lossless.hpp"

#include <algorithm>
#include <limits>
#include <utility>

namespace collsim::detail::sim {
namespace {

constexpr double kNoLevel = std::numeric_limits<double>::infinity();
/// A link that fills together with a sender's port has no queue, and comes this much later. If it is outrun,
/// that port is not the one that feeds it, and it comes first. A ring through one slow NIC is such a case.
constexpr double kTiedLevels = 1 + 1e-5;

}  // namespace

LosslessRates::LosslessRates(const FlowGraph& graph, std::vector<Bytes> windows)
    : graph_(graph),
      windows_(std::move(windows)),
      fair_(graph),
      flows_(graph.flow_count()),
      links_(graph.capacities().size()),
      levels_(static_cast<EventId>(links_.size() + flows_.size())) {
  std::vector<bool> on_network_path(links_.size());
  for (FlowId flow = 0; flow < flows_.size(); ++flow) {
    if (graph.feeds(flow).empty()) continue;
    flows_[flow].networked = true;
    for (const LinkUse& use : graph.links(flow)) on_network_path[use.link] = true;
    for (const Feed& feed : graph.feeds(flow)) {
      links_[feed.from].feeds = links_[feed.to].fed = true;
      links_[feed.to].outrun |= feed.outruns;
    }
  }
  for (const FlowGroup& group : graph.groups()) {
    for (FlowId flow = group.first; flow < group.end; ++flow) {
      flows_[flow].copies = group.copies;
      flows_[flow].counts = std::ranges::any_of(
          graph.links(flow), [&](const LinkUse& use) { return on_network_path[use.link]; });
    }
  }
}

void LosslessRates::start(FlowId flow) {
  fair_.start(flow);
  Sender& sender = flows_[flow];
  sender.sending = true;
  if (!sender.counts || std::exchange(sender.listed, true)) return;
  listed_.push_back(flow);
  stale_ = true;
}

void LosslessRates::stop(FlowId flow) {
  fair_.stop(flow);
  flows_[flow].sending = false;
  stale_ = stale_ || flows_[flow].counts;
}

const std::vector<FlowId>& LosslessRates::solve() {
  solved_ = fair_.solve();
  stale_ = stale_ || std::ranges::any_of(solved_, [&](FlowId flow) { return flows_[flow].counts; });
  if (!std::exchange(stale_, false)) return solved_;
  std::erase_if(listed_, [&](FlowId flow) { return !(flows_[flow].listed = flows_[flow].sending); });
  fill();
  std::erase_if(solved_, [&](FlowId flow) { return flows_[flow].counts; });
  solved_.insert(solved_.end(), listed_.begin(), listed_.end());
  return solved_;
}

double LosslessRates::Link::full_at() const { return growth > 1e-9 ? spare / growth : kNoLevel; }

void LosslessRates::fill() {
  open_links();
  for (const FlowId flow : listed_) {
    Sender& sender = flows_[flow];
    if (!sender.networked) continue;
    double on_port = 0;
    for (const LinkUse& use : graph_.links(flow)) {
      const Link& link = links_[use.link];
      if (link.feeds && !link.fed) on_port = std::max(on_port, link.weight);
    }
    sender.speed = on_port > 0 ? 1 / on_port : 1;
    sender.open = true;
    sender.queued = false;
    sender.paused_by.reset();
    for (const LinkUse& use : graph_.links(flow))
      links_[use.link].growth += sender.speed * use.weight * sender.copies;
    if (const Bandwidth cap = graph_.pace(flow).cap; cap < Bandwidth::unlimited())
      levels_.set(static_cast<EventId>(links_.size() + flow), cap.bytes_per_us() / sender.speed);
  }
  for (const LinkId link : used_links_) queue_link(link);
  while (!levels_.empty()) {
    const double level = levels_.next_time();
    const EventId event = levels_.pop();
    if (level == kNoLevel) continue;
    if (event < links_.size()) {
      close_link(event, level);
    } else if (const auto flow = static_cast<FlowId>(event - links_.size()); flows_[flow].open) {
      fix_rate(flow, level);
    }
  }
}

void LosslessRates::open_links() {
  for (const LinkId link : used_links_) links_[link].users.clear();
  used_links_.clear();
  for (const FlowId flow : listed_) {
    if (!flows_[flow].networked) continue;
    for (const LinkUse& use : graph_.links(flow)) {
      Link& link = links_[use.link];
      if (link.users.empty()) {
        used_links_.push_back(use.link);
        link.spare = graph_.capacities()[use.link].bytes_per_us();
        link.weight = link.growth = 0;
        link.paused_at = kNoLevel;
        link.closed = false;
      }
      link.users.push_back(flow);
      link.weight += use.weight * flows_[flow].copies;
    }
  }
  for (const FlowId flow : listed_) {
    if (flows_[flow].networked) continue;
    for (const LinkUse& use : graph_.links(flow))
      links_[use.link].spare -= fair_.rate(flow) * use.weight * flows_[flow].copies;
  }
}

void LosslessRates::queue_link(LinkId id) {
  const Link& link = links_[id];
  const double order = link.outrun ? 1 / kTiedLevels : (link.fed ? kTiedLevels : 1);
  if (!link.closed) levels_.set(id, std::min(link.full_at() * order, link.paused_at));
}

void LosslessRates::fix_rate(FlowId flow, double level) {
  Sender& sender = flows_[flow];
  sender.rate = level * sender.speed;
  sender.open = false;
  for (const LinkUse& use : graph_.links(flow)) {
    links_[use.link].spare -= sender.rate * use.weight * sender.copies;
    links_[use.link].growth -= sender.speed * use.weight * sender.copies;
    queue_link(use.link);
  }
}

void LosslessRates::close_link(LinkId id, double reached) {
  Link& link = links_[id];
  link.closed = true;
  const bool paused = link.paused_at < link.full_at();
  const double level = paused ? link.paused_at : std::max(link.full_at(), reached / kTiedLevels);
  pushing_.clear();
  for (const FlowId user : link.users) {
    Sender& sender = flows_[user];
    if (sender.open || (paused && sender.queued)) pushing_.push_back(user);
    if (!sender.open) continue;
    fix_rate(user, level);
    sender.queued = link.fed;
    if (paused) sender.paused_by = link.jam;
  }
  if (link.fed) pause_feeders(id, level, paused ? link.jam : id);
}

void LosslessRates::pause_feeders(LinkId id, double level, LinkId jam) {
  feeders_.clear();
  for (const FlowId flow : pushing_) {
    const std::span<const Feed> feeds = graph_.feeds(flow);
    for (auto feed = std::ranges::lower_bound(feeds, id, {}, &Feed::to);
         feed != feeds.end() && feed->to == id; ++feed) {
      if (links_[feed->from].waiting == 0) feeders_.push_back(feed->from);
      links_[feed->from].waiting += windows_[flow].as_double() * feed->weight * flows_[flow].copies;
    }
  }
  for (const LinkId feeder : feeders_) {
    Link& link = links_[feeder];
    const double waiting = std::exchange(link.waiting, 0);
    const double buffer = graph_.capacities()[feeder].bytes_per_us() * graph_.pause_buffer().us();
    if (waiting <= buffer || level * waiting / (waiting - buffer) >= link.paused_at) continue;
    link.paused_at = level * waiting / (waiting - buffer);
    link.jam = jam;
    queue_link(feeder);
  }
}

std::vector<Bytes> windows_of(const FlowGraph& graph, const GraphWork& works) {
  std::vector<Bytes> windows(graph.flow_count());
  for (std::size_t g = 0; g < works.size(); ++g) {
    const FlowGroup& group = graph.groups()[g];
    std::fill(windows.begin() + group.first, windows.begin() + group.end, works[g].bytes());
    const Bytes step = works[g].body_steps > 0 ? works[g].body_size : works[g].tail_size;
    for (FlowId flow = group.first; flow < group.end; ++flow) {
      for (const Wait& wait : graph.waits(flow)) {
        for (const FlowId end : {flow, wait.producer})
          windows[end] = std::min(windows[end], step * wait.window);
      }
    }
  }
  return windows;
}

}  // namespace collsim::detail::sim
