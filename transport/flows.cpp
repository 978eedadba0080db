#include "transport/flows.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <map>
#include <optional>
#include <unordered_map>
#include <utility>

#include "core/hash.hpp"
#include "core/parallel.hpp"
#include "models/gpu/thread_block.hpp"
#include "models/infiniband/proxy.hpp"
#include "transport/route_table.hpp"
#include "transport/router.hpp"

namespace collsim::detail {
namespace {

/// Of a chain that is cut short: by class of node, how many of its ranks each one that is kept stands for.
std::vector<double> chain_weights(const ClusterLinks& cluster_links, const Schedule& schedule) {
  if (schedule.joining() != Joining::Chain || schedule.scale_on(0) == 1) return {};
  const Plan& plan = schedule.plan();
  std::vector<double> weights(cluster_links.node_classes());
  std::vector<double> kept(weights.size());
  for (const GpuRef gpu : plan.ranks) ++weights[cluster_links.node_class(gpu.node)];
  for (const Rank rank : schedule.ranks_on(0)) ++kept[cluster_links.node_class(plan.ranks[rank].node)];
  std::ranges::transform(weights, kept, weights.begin(), std::divides<>());
  return weights;
}

/// Each stream becomes a flow for its thread block, one for the wire, or one after the other.
class FlowBuilder {
 public:
  FlowBuilder(const ClusterLinks& cluster_links, const Schedule& schedule, bool shares_gpus, Flows& flows,
              RouteTable& routes)
      : cluster_links_(cluster_links),
        schedule_(schedule),
        router_(cluster_links, schedule, shares_gpus),
        shares_memory_(shares_gpus || schedule.shape().ranks_per_gpu > 1),
        flows_(flows),
        routes_(routes),
        stands_for_(chain_weights(cluster_links, schedule)) {}

  void add_round(int round, FlowOptions options) {
    const std::vector<ScheduleTask> tasks = schedule_.tasks(round);
    const int first_group = flows_.first_groups.back();
    // Tasks that follow each other keep a group each.
    if (std::ranges::any_of(tasks, [](const ScheduleTask& task) { return task.follows >= 0; }))
      options.fold = false;
    const int resident = schedule_.shape().resident_blocks;
    const int at_once = resident > 0 ? resident : std::numeric_limits<int>::max();
    for (int index = 0; index < std::ssize(tasks); ++index) {
      if (index % at_once == 0) begin_wave(std::min(at_once, schedule_.blocks() - index));
      streams_.clear();
      schedule_.add_streams(round, index, streams_);
      const auto [channel, follows] = tasks[index];
      add_group(channel, follows < 0 ? sim::kNone : first_group + follows, options);
    }
  }

 private:
  struct Routed {
    std::optional<sim::RouteId> block;
    std::optional<sim::RouteId> wire;
    sim::FlowId last_flow = 0;
    bool awaited = false;
    /// A later stream, which has no threads, hands its data to the NIC.
    bool feeds_nic = false;
    /// Segment::load_latency of its wire, which the receiving block pays.
    Duration load_latency;
  };

  struct PaceInputs {
    Duration latency;
    Duration load_latency;
    bool local;
    bool over_pcie;
    bool over_nvlink;
    double slowdown;
    Reader reader;
    int network_ends;
    Duration acknowledgement;
    Stream stream;
    bool operator==(const PaceInputs&) const = default;
  };
  struct KnownPace {
    PaceInputs inputs;
    sim::PaceId pace;
  };

  /// The next groups run on so many of a rank's blocks at once.
  void begin_wave(int blocks) {
    block_.emplace(cluster_links_.parameters(), gpu(), schedule_.shape(), blocks);
    known_paces_.clear();
  }

  void add_group(int channel, sim::GroupId follows, FlowOptions options) {
    route_streams(channel, options.uneven || follows != sim::kNone);
    if (options.uneven) flows_.hashed_ends.push_back(flows_.hashed.size());
    const sim::FlowId first = flows_.graph.flow_count();
    const double scale = schedule_.joining() == Joining::AllPairs ? 1 : schedule_.scale_on(channel);
    double whole_flows = 0;
    for (StreamId id = 0; id < streams_.size(); ++id) {
      const sim::FlowId before = flows_.graph.flow_count();
      add_flows(id);
      whole_flows +=
          (flows_.graph.flow_count() - before) * (streams_[id].medium == Medium::Sharp ? 1 : scale);
      if (options.label) add_labels(id, channel);
    }
    if (schedule_.shape().short_last_channel && channel + 1 == schedule_.shape().channels) {
      flows_.short_groups.back() = flows_.graph.close_group(follows);
    } else {
      options.fold ? flows_.graph.fold_group(flows_.first_groups.back()) : flows_.graph.close_group(follows);
    }
    flows_.offers.resize(flows_.graph.groups().size(), first_offer());
    flows_.whole_flows.resize(flows_.graph.groups().size(), whole_flows);
    if (options.label && flows_.graph.flow_count() == first) flows_.labels.resize(first);
  }

  /// Of the current streams, the one that is ready longest before its offer.
  [[nodiscard]] Offer first_offer() const {
    Offer offer;
    for (StreamId id = 0; id < streams_.size(); ++id) {
      const Routed& routed = routed_[id];
      const auto waits = streams_.waits(id);
      if (!routed.wire || !routed.block) continue;
      if (!waits.empty() && waits.front().lag == 0) continue;
      const sim::Pace& block = flows_.graph.paces()[flows_.graph.route_pace_id(*routed.block)];
      const sim::Pace& wire = flows_.graph.paces()[flows_.graph.route_pace_id(*routed.wire)];
      if (wire.rendezvous != sim::Rendezvous::Offer) continue;
      if (const Duration late = wire.credit_latency - block.latency; late > offer.late)
        offer = {late, block.cap};
    }
    return offer;
  }

  /// `unique`: no other group has the same routes.
  void route_streams(int channel, bool unique) {
    routed_.assign(streams_.size(), {});
    for (StreamId id = 0; id < streams_.size(); ++id) {
      for (const StreamWait& wait : streams_.waits(id)) {
        routed_[wait.stream].awaited = true;
        if (streams_[id].threads == 0) routed_[wait.stream].feeds_nic = true;
      }
    }
    sim::FlowId next_flow = flows_.graph.flow_count();
    for (StreamId id = 0; id < streams_.size(); ++id) {
      if (id % 1024 == 0) throw_if_stopped();
      const Stream& stream = streams_[id];
      const std::optional<Duration> from_network = arrival_by_network(id, channel);
      StreamRoute& route = router_.route(streams_, id, channel);
      Routed& routed = routed_[id];
      const bool has_wire = !route.wire.links.empty();
      routed.load_latency = route.wire.load_latency;
      route.block.load_latency = std::max(route.block.load_latency, from_network.value_or(Duration()));
      sim::Pace wire = has_wire ? wire_pace(stream, route) : sim::Pace();
      if (has_wire && stream.threads == 0) {
        route.wire.links.insert(route.wire.links.end(), route.block.links.begin(), route.block.links.end());
      } else {
        const bool unread = !stream.signals || (!routed.awaited && stream.medium == Medium::Local);
        const sim::PaceId block =
            block_pace(stream, route.block, slowdown(id),
                       has_wire ? Reader::Proxy : (unread ? Reader::None : Reader::Block),
                       (from_network ? 1 : 0) + (has_wire || routed.feeds_nic ? 1 : 0), wire.latency * 2);
        wire.closing_rate = flows_.graph.paces()[block].closing_rate;
        if (const double weight = shares_memory_ ? block_->memory_weight(stream) : 0; weight > 0)
          router_.add_memories(streams_, id, weight);
        routed.block = routes_.add(route.block.links, weighed(block, id), unique);
        routed.last_flow = next_flow++;
      }
      if (has_wire) {
        routed.wire =
            routes_.add(route.wire.links, weighed(wire_pace_id(wire), id), unique || !route.hashed.empty());
        routes_.add_feeds(*routed.wire, route.feeds);
        flows_.hashed.insert(flows_.hashed.end(), route.hashed.begin(), route.hashed.end());
        routed.last_flow = next_flow++;
      }
    }
  }

  /// If the stream takes its data from a NIC, what each of its loads waits for host memory.
  std::optional<Duration> arrival_by_network(StreamId id, int channel) {
    for (const StreamWait& wait : streams_.waits(id)) {
      if (wait.stream < id) {
        if (routed_[wait.stream].wire) return routed_[wait.stream].load_latency;
        continue;
      }
      // A ring's first stream waits for its last, which has no route yet.
      const Segment& wire = router_.route(streams_, wait.stream, channel).wire;
      if (!wire.links.empty()) return wire.load_latency;
    }
    return std::nullopt;
  }

  sim::Pace wire_pace(const Stream& stream, const StreamRoute& route) {
    if (!proxy_) proxy_.emplace(cluster_links_.parameters(), cluster_links_.network(), schedule_);
    return proxy_->pace(stream,
                        {route.wire.latency, route.sharp_levels, needs_flush(gpu(), route.received_by_gdr)});
  }

  sim::PaceId wire_pace_id(const sim::Pace& pace) {
    const auto [known, is_new] = wire_paces_.try_emplace(pace);
    if (is_new) known->second = flows_.graph.add_pace(pace);
    return known->second;
  }

  /// A stream to or from an odd node stands for as few as that node does.
  sim::PaceId weighed(sim::PaceId id, StreamId stream) {
    if (stands_for_.empty()) return id;
    const auto weight_at = [&](Ranks ends) {
      return stands_for_[cluster_links_.node_class(schedule_.plan().ranks[ends.front()].node)];
    };
    sim::Pace pace = flows_.graph.paces()[id];
    pace.stands_for = std::min(weight_at(streams_.from(stream)), weight_at(streams_.to(stream)));
    return flows_.graph.add_pace(pace);
  }

  [[nodiscard]] const GpuPart& gpu() const { return cluster_links_.node(0).graph().spec().gpu; }

  [[nodiscard]] double slowdown_of(Rank rank) const {
    const GpuRef gpu = schedule_.plan().ranks[rank];
    return cluster_links_.node(gpu.node).slowdown(gpu.gpu);
  }

  /// Most streams repeat an earlier one, and the model is dear. A send buffer is free
  /// again `acknowledgement` after its bytes have left.
  sim::PaceId block_pace(const Stream& stream, const Segment& way, double slowdown, Reader reader,
                         int network_ends, Duration acknowledgement) {
    PaceInputs inputs{
        way.latency, way.load_latency, way.links.empty(), way.kernel_over_pcie, way.kernel_over_nvlink,
        slowdown,    reader,           network_ends,      acknowledgement,      stream};
    inputs.stream.index = 0;
    // The proxy's work is in the acknowledgement.
    inputs.stream.messages = 0;
    const auto bits = [](double value) { return std::bit_cast<std::uint64_t>(value); };
    const std::uint64_t hash = hash_of({bits(way.latency.us() + acknowledgement.us()), bits(stream.work),
                                        bits(stream.beside.receives + stream.beside.sends),
                                        pack(stream.threads, stream.stage * 4 + network_ends)});
    for (auto [known, end] = known_paces_.equal_range(hash); known != end; ++known) {
      if (known->second.inputs == inputs) return known->second.pace;
    }
    sim::Pace pace = block_->pace(stream, way, slowdown, reader, network_ends);
    pace.credit_latency += acknowledgement;
    return known_paces_.emplace(hash, KnownPace{inputs, flows_.graph.add_pace(pace)})->second.pace;
  }

  [[nodiscard]] double slowdown(StreamId id) const {
    double slowest = 1;
    for (const Rank rank : streams_.from(id)) slowest = std::max(slowest, slowdown_of(rank));
    return slowest;
  }

  void add_flows(StreamId id) {
    waits_.clear();
    for (const StreamWait& wait : streams_.waits(id)) {
      waits_.push_back({routed_[wait.stream].last_flow, static_cast<std::uint8_t>(wait.lag),
                        static_cast<std::uint8_t>(wait.window)});
    }
    const Routed& routed = routed_[id];
    if (routed.block) {
      const sim::FlowId block = flows_.graph.add_flow(*routed.block, waits_);
      waits_.assign(1, {block, 0, static_cast<std::uint8_t>(streams_[id].slots)});
    }
    if (routed.wire) flows_.graph.add_flow(*routed.wire, waits_);
  }

  int count_distinct(Ranks ranks) {
    counted_.resize(schedule_.plan().size());
    int count = 0;
    for (const Rank rank : ranks) count += std::exchange(counted_[rank], 1) == 0 ? 1 : 0;
    for (const Rank rank : ranks) counted_[rank] = 0;
    return count;
  }

  void add_labels(StreamId id, int channel) {
    const Ranks from = streams_.from(id);
    const Ranks to = streams_.to(id);
    FlowLabel label{static_cast<int>(flows_.first_groups.size() - 1),
                    channel,
                    streams_[id].medium,
                    false,
                    std::ranges::max(from, {}, [&](Rank rank) { return slowdown_of(rank); }),
                    to.front(),
                    count_distinct(from),
                    count_distinct(to)};
    if (label.destinations > 1) label.to = std::ranges::min(to);
    if (routed_[id].block) flows_.labels.push_back(label);
    label.wire = true;
    if (routed_[id].wire) flows_.labels.push_back(label);
  }

  const ClusterLinks& cluster_links_;
  const Schedule& schedule_;
  Router router_;
  std::optional<ThreadBlockModel> block_;
  /// A lone rank's blocks queue for their memory before they can fill it.
  bool shares_memory_;
  /// Made on first use, so that a prediction reads only the parameters that it depends on.
  std::optional<ProxyModel> proxy_;
  Flows& flows_;
  RouteTable& routes_;
  std::vector<double> stands_for_;
  std::unordered_multimap<std::uint64_t, KnownPace> known_paces_;
  std::map<sim::Pace, sim::PaceId> wire_paces_;
  Streams streams_;
  std::vector<Routed> routed_;
  std::vector<sim::Wait> waits_;
  /// By rank; all 0 between calls of count_distinct.
  std::vector<char> counted_;
};

sim::GroupWork channel_work(Chunking chunking, Protocol protocol, int passes) {
  chunking.share = Bytes(divide_up(chunking.per_channel().count(), passes));
  const auto on_wire = [&](Bytes chunk) {
    return Bytes(std::llround(chunking.slice_of(chunk).as_double() * wire_factor(protocol)));
  };
  sim::GroupWork work{.repeats = passes, .drains = passes > 1};
  if (chunking.full_loops() > 0) {
    work.body_steps = chunking.full_loops() * chunking.steps_per_loop();
    work.body_size = on_wire(chunking.chunk);
  }
  if (chunking.last_chunk() > Bytes()) {
    work.tail_steps = chunking.steps_per_loop();
    work.tail_size = on_wire(chunking.last_chunk());
  }
  if (chunking.closes) {
    work.loop_steps = chunking.steps_per_loop();
    work.closing_steps = chunking.slices;
  }
  return work;
}

/// Per schedule, whether another has a rank on one of its GPUs.
std::vector<bool> sharing_gpus(const std::vector<const Schedule*>& schedules) {
  std::vector<bool> sharing(schedules.size());
  if (schedules.size() == 1) return sharing;
  std::vector<std::pair<std::uint64_t, std::size_t>> uses;
  for (std::size_t index = 0; index < schedules.size(); ++index) {
    if (schedules[index] == nullptr) continue;
    for (const GpuRef gpu : schedules[index]->plan().ranks) uses.emplace_back(pack(gpu.node, gpu.gpu), index);
  }
  std::ranges::sort(uses);
  for (std::size_t at = 1; at < uses.size(); ++at) {
    if (uses[at].first == uses[at - 1].first && uses[at].second != uses[at - 1].second)
      sharing[uses[at].second] = sharing[uses[at - 1].second] = true;
  }
  return sharing;
}

}  // namespace

Duration Offer::wait(const sim::GroupWork& work) const {
  if (work.steps() == 0) return {};
  return late - (work.body_steps > 0 ? work.body_size : work.tail_size) / copy_rate;
}

sim::GraphWork Flows::works(const std::vector<ChannelWork>& per_communicator) const {
  sim::GraphWork works;
  for (std::size_t index = 0; index < per_communicator.size(); ++index) {
    const sim::GroupWork& channel = per_communicator[index].channel;
    works.resize(first_groups[index + 1], channel);
    if (short_groups[index] == sim::kNone) continue;
    sim::GroupWork& last = works[short_groups[index]] = per_communicator[index].last_channel;
    last.repeats = channel.repeats;
    last.pause = channel.pause;
    last.delay = channel.delay;
    last.closing_together = channel.closing_together;
  }
  for (std::size_t g = 0; g < works.size(); ++g) {
    if (graph.groups()[g].follows != sim::kNone) works[g].delay = {};
    works[g].delay = std::max(works[g].delay, offers[g].wait(works[g]));
  }
  return works;
}

double Flows::transfers(const sim::GraphWork& works) const {
  double total = 0;
  for (std::size_t g = 0; g < works.size(); ++g)
    total += static_cast<double>(works[g].steps()) * std::round(whole_flows[g]) * graph.groups()[g].copies;
  return total;
}

std::vector<double> Flows::carried(const sim::GraphWork& works) const {
  std::vector<double> bytes(cluster_ids.size());
  double most = 0;
  for (std::size_t g = 0; g < works.size(); ++g) {
    const sim::FlowGroup& group = graph.groups()[g];
    const double each = works[g].bytes().as_double();
    most = std::max(most, each);
    for (sim::FlowId flow = group.first; flow < group.end; ++flow) {
      for (const sim::LinkUse& use : graph.links(flow)) bytes[use.link] += each * group.copies * use.weight;
    }
  }
  for (const sim::LinkUse& load : graph.background()) bytes[load.link] += most * load.weight;
  return bytes;
}

Flows build_flows(const ClusterLinks& cluster_links, const std::vector<const Schedule*>& schedules, int round,
                  FlowOptions options) {
  Flows flows;
  RouteTable routes(cluster_links, flows.graph, flows.cluster_ids);
  const std::vector<bool> sharing = sharing_gpus(schedules);
  for (std::size_t index = 0; index < schedules.size(); ++index) {
    const Schedule* schedule = schedules[index];
    flows.short_groups.push_back(sim::kNone);
    if (schedule != nullptr && round < schedule->rounds())
      FlowBuilder(cluster_links, *schedule, sharing[index], flows, routes).add_round(round, options);
    flows.first_groups.push_back(static_cast<sim::GroupId>(flows.graph.groups().size()));
  }
  flows.approximate = options.background != nullptr;
  if (flows.approximate) routes.add_background(*options.background);
  return flows;
}

ChannelWork work_of(const Chunking& chunking, Protocol protocol) {
  const auto passes = static_cast<int>(
      chunking.pass > Bytes()
          ? std::clamp<std::int64_t>(divide_up(chunking.per_channel().count(), chunking.pass.count()), 1,
                                     std::numeric_limits<int>::max())
          : 1);
  return {
      channel_work(chunking, protocol, passes),
      chunking.share > Bytes() ? channel_work(chunking.last_channel(), protocol, passes) : sim::GroupWork()};
}

}  // namespace collsim::detail
