#include "input/msccl/runtime_rules.hpp"

#include <fmt/format.h>

#include <map>

namespace collsim::detail {
namespace {

constexpr int kMscclStepsByDefault = 64;
constexpr int kMscclPeersPerChannel = 32;

/// The ranks of a schedule are alike, so the first place stands for all.
void warn_at_first_place(UserSchedule& schedule, std::string_view code, std::string text) {
  if (!schedule.notes.has(code)) schedule.notes.warn(code, std::move(text));
}

void check_block_steps(UserSchedule& schedule, const UserSchedule::Block& block) {
  if (const int steps = block.end_step - block.first_step; steps > kMscclStepsByDefault) {
    warn_at_first_place(
        schedule, "schedule-too-long",
        fmt::format("rank {}, block {} has {} steps; beyond {}, Azure's executor and RCCL must "
                    "be built with a larger MSCCL_MAX_NUM_STEPS",
                    block.rank, block.number, steps, kMscclStepsByDefault));
  }
  int uncounted = UserSchedule::kNone;
  for (int id = block.first_step + 1; id < block.end_step; ++id) {
    const UserSchedule::Step& before = schedule.steps[id - 1];
    const UserSchedule::Step& step = schedule.steps[id];
    const bool after_nop = !before.type->moves_data();
    if (after_nop && before.awaited == UserSchedule::kNone) uncounted = id - 1;
    if (step.signals && uncounted != UserSchedule::kNone) {
      schedule.blame(uncounted,
                     "is a nop that waits for nothing; MSCCL does not count it, so the block's later signals "
                     "come late or never");
    }
    if (step.awaited != UserSchedule::kNone) continue;
    if (after_nop && before.awaited != UserSchedule::kNone && step.type->moves_data()) {
      warn_at_first_place(
          schedule, "schedule-nop",
          schedule.step_name(id) +
              " has no wait of its own after a nop, which MSCCL refuses; move the nop's wait to it");
    }
    if (step.type->name == "re" && before.type == step.type && !before.signals &&
        step.destination == before.destination && step.source.buffer == before.source.buffer &&
        step.count != before.count) {
      warn_at_first_place(
          schedule, "schedule-fused-counts",
          schedule.step_name(id) +
              " adds another number of chunks to the same place as the step before; MSCCL fuses "
              "them with the later cnt, and computes another result");
    }
  }
}

}  // namespace

void check_runtime_rules(UserSchedule& schedule) {
  // By rank and channel.
  std::map<std::pair<Rank, int>, int> senders;
  std::map<std::pair<Rank, int>, int> receivers;
  for (const UserSchedule::Block& block : schedule.blocks) {
    check_block_steps(schedule, block);
    if ((block.to != kNoRank && ++senders[{block.rank, block.channel}] > kMscclPeersPerChannel) ||
        (block.from != kNoRank && ++receivers[{block.rank, block.channel}] > kMscclPeersPerChannel)) {
      warn_at_first_place(
          schedule, "schedule-too-many-peers",
          fmt::format("rank {} has more than {} peers on channel {}, which MSCCL refuses; spread "
                      "them over more channels",
                      block.rank, kMscclPeersPerChannel, block.channel));
    }
  }
}

}  // namespace collsim::detail
