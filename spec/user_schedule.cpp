#include "spec/user_schedule.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.hpp"

namespace collsim::detail {

int UserSchedule::most_blocks() const { return std::ranges::max(blocks, {}, &Block::number).number + 1; }

std::string UserSchedule::step_name(int step) const {
  const Block& block = block_of(step);
  return fmt::format("rank {}, block {}, step {}", block.rank, block.number, step - block.first_step);
}

void UserSchedule::blame(int step, const std::string& cause) const {
  throw Error(fmt::format("{}:{}", origin, steps[step].line), step_name(step) + " " + cause);
}

std::string chunk_name(UserSchedule::Chunk chunk) {
  constexpr std::array kBuffers = {"input", "output", "scratch"};
  return fmt::format("{} chunk {}", kBuffers.at(static_cast<std::size_t>(chunk.buffer)), chunk.index);
}

}  // namespace collsim::detail
