#include "algorithms/user_schedule/kernel.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

namespace collsim::detail {
namespace {

constexpr int kMostFusedReductions = 16;

/// By step, what it does with each byte. Reductions into one place that follow each other are one pass, which
/// the first of them makes.
std::vector<Copy> step_copies(const UserSchedule& schedule) {
  std::vector<Copy> copies(schedule.steps.size());
  const auto reduces_in_place = [](const UserSchedule::Step& step) {
    return step.type->reads_source && step.type->reads_destination;
  };
  for (int id = 0, first = 0; id < std::ssize(copies); ++id) {
    const UserSchedule::Step& step = schedule.steps[id];
    const UserSchedule::Step& head = schedule.steps[first];
    if (id > first && id - first < kMostFusedReductions && reduces_in_place(step) && reduces_in_place(head) &&
        step.block == head.block && step.destination == head.destination && step.count == head.count &&
        step.source.buffer == head.source.buffer && step.awaited == UserSchedule::kNone &&
        !schedule.steps[id - 1].signals) {
      ++copies[first].inputs;
      continue;
    }
    first = id;
    const auto times = [](bool does) { return does ? 1.0 : 0.0; };
    const StepType& type = *step.type;
    copies[id] = {.inputs = times(type.reads_source) + times(type.reads_destination) + type.residuals,
                  .receives = times(type.receives),
                  .outputs = times(type.stores),
                  .sends = times(type.sends)};
  }
  return copies;
}

void add_stream_of(const UserSchedule::Block& block, Stream stream, int threads, Streams& streams) {
  const bool sends = stream.copy.sends > 0;
  stream.medium = sends ? Medium::Connections : Medium::Local;
  stream.threads = threads;
  const auto previous = after(streams.size() - 1);
  streams.add(stream, block.rank, sends ? block.to : block.rank,
              {previous.data(), streams.size() > 0 ? 1U : 0U});
}

}  // namespace

SendRivals send_rivals(const UserSchedule& schedule, const Plan& plan, const std::vector<int>& depths) {
  struct ProxyLoad {
    std::map<int, int> chunks_by_block;
    double chunks = 0;
  };
  // Both by rank and depth.
  std::map<std::pair<Rank, int>, std::set<int>> sending_blocks;
  std::map<std::pair<Rank, int>, ProxyLoad> proxies;
  std::map<int, const ProxyLoad*> proxy_of_step;
  SendRivals rivals{.connections = std::vector(schedule.steps.size(), 1)};
  for (int id = 0; id < std::ssize(schedule.steps); ++id) {
    const UserSchedule::Step& step = schedule.steps[id];
    if (!step.type->sends) continue;
    const UserSchedule::Block& block = schedule.block_of(id);
    const int depth = depths.empty() ? 0 : depths[id];
    std::set<int>& blocks = sending_blocks[{block.rank, depth}];
    blocks.insert(block.number);
    rivals.blocks = std::max(rivals.blocks, static_cast<int>(blocks.size()));
    const Connection way = peer_connection(plan, block.channel, block.rank, block.to);
    if (way.transport != Connection::Transport::Network) continue;
    ProxyLoad& proxy = proxies[{way.send.buffer_rank, depth}];
    proxy.chunks_by_block[step.block] += step.count;
    proxy.chunks += step.count;
    proxy_of_step[id] = &proxy;
  }
  // A connection that carries less than this one is in its way for only a part of the time.
  for (const auto& [id, proxy] : proxy_of_step) {
    const double alike = proxy->chunks / proxy->chunks_by_block.at(schedule.steps[id].block);
    rivals.connections[id] =
        static_cast<int>(std::min(std::lround(alike), std::ssize(proxy->chunks_by_block)));
  }
  return rivals;
}

std::vector<int> add_step_streams(const UserSchedule& schedule, const SendRivals& rivals,
                                  InterpreterKernel& kernel) {
  const std::vector<Copy> copies = step_copies(schedule);
  std::vector<int> receivers(copies.size(), UserSchedule::kNone);
  for (int step = 0; step < std::ssize(copies); ++step) {
    if (schedule.steps[step].type->receives) receivers[schedule.steps[step].sender] = step;
  }
  std::vector<int> steps;
  for (int first = 0; first < std::ssize(copies); ++first) {
    if (copies[first] == Copy() || schedule.steps[first].type->receives) continue;
    // A task follows one message through all the steps that pass it on.
    Streams& streams = kernel.add_task(schedule.block_of(first).channel);
    for (int step = first; step != UserSchedule::kNone; step = receivers[step]) {
      add_stream_of(schedule.block_of(step), {.copy = copies[step], .messages = rivals.connections[step]},
                    kernel.shape().threads, streams);
      steps.push_back(step);
    }
  }
  return steps;
}

void add_block_streams(const UserSchedule& schedule, InterpreterKernel& kernel) {
  const std::vector<Copy> copies = step_copies(schedule);
  for (const UserSchedule::Block& block : schedule.blocks) {
    Copy all;
    for (int step = block.first_step; step < block.end_step; ++step)
      all = all + copies[step] * schedule.steps[step].count;
    if (all == Copy()) continue;
    add_stream_of(block, {.copy = all, .slices = std::max(1, static_cast<int>(all.sends))},
                  kernel.shape().threads, kernel.add_task(block.channel));
  }
}

}  // namespace collsim::detail
