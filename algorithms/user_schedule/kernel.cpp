#include "algorithms/user_schedule/kernel.hpp"

#include <algorithm>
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
  // The sending blocks by rank and depth, and those on the network by their proxy's rank and depth.
  std::map<std::pair<Rank, int>, std::set<int>> of_ranks;
  std::map<std::pair<Rank, int>, std::set<int>> of_proxies;
  std::vector<const std::set<int>*> proxies(schedule.steps.size());
  for (int step = 0; step < std::ssize(proxies); ++step) {
    if (!schedule.steps[step].type->sends) continue;
    const UserSchedule::Block& block = schedule.block_of(step);
    const int depth = depths.empty() ? 0 : depths[step];
    of_ranks[{block.rank, depth}].insert(block.number);
    const Connection way = peer_connection(plan, block.channel, block.rank, block.to);
    if (way.transport != Connection::Transport::Network) continue;
    std::set<int>& served = of_proxies[{way.send.buffer_rank, depth}];
    served.insert(schedule.steps[step].block);
    proxies[step] = &served;
  }
  SendRivals rivals;
  for (const auto& [key, blocks] : of_ranks)
    rivals.blocks = std::max(rivals.blocks, static_cast<int>(blocks.size()));
  for (const std::set<int>* served : proxies)
    rivals.connections.push_back(served == nullptr ? 1 : static_cast<int>(served->size()));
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
