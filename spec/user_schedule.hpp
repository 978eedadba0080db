// A user's own algorithm, in MSCCL's terms: each rank has thread blocks, and each block runs its steps in
// order. Buffers are cut into equal chunks.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/notes.hpp"
#include "core/units.hpp"
#include "core/vocabulary.hpp"

namespace collsim::detail {

/// A step sums what it receives and reads, and then stores and sends that sum.
struct StepType {
  std::string_view name;
  bool receives = false;
  bool reads_source = false;
  bool reads_destination = false;
  bool stores = false;
  bool sends = false;
  /// Further terms from the application's own buffers, which are no part of the collective.
  int residuals = 0;

  [[nodiscard]] constexpr bool moves_data() const { return stores || sends; }
};

inline constexpr std::array<StepType, 10> kStepTypes = {{
    {.name = "s", .reads_source = true, .sends = true},
    {.name = "r", .receives = true, .stores = true},
    {.name = "rcs", .receives = true, .stores = true, .sends = true},
    {.name = "rrs", .receives = true, .reads_source = true, .sends = true},
    {.name = "rrc", .receives = true, .reads_source = true, .stores = true},
    {.name = "rrcs", .receives = true, .reads_source = true, .stores = true, .sends = true},
    {.name = "cpy", .reads_source = true, .stores = true},
    {.name = "re", .reads_source = true, .reads_destination = true, .stores = true},
    {.name = "ra", .reads_destination = true, .stores = true, .residuals = 2},
    {.name = "nop"},
}};

struct UserSchedule {
  /// No step or block.
  static constexpr int kNone = -1;
  static constexpr int kMostRanks = 1024;
  /// The most chunks of one step.
  static constexpr int kMostCount = 71;

  enum class Buffer { Input, Output, Scratch };
  struct Chunk {
    Buffer buffer = Buffer::Input;
    int index = 0;
    bool operator==(const Chunk&) const = default;
  };
  /// Steps and blocks name each other by their places in `steps` and `blocks`.
  struct Step {
    const StepType* type = nullptr;
    /// The first of `count` chunks each.
    Chunk source;
    Chunk destination;
    int count = 0;
    /// A step of the same rank, whose signal this one waits for.
    int awaited = kNone;
    /// The step that sends what this one receives.
    int sender = kNone;
    int block = 0;
    int line = 0;
    bool signals = false;
  };
  struct Block {
    Rank rank = 0;
    /// Among its rank's.
    int number = 0;
    Rank to = kNoRank;
    Rank from = kNoRank;
    int channel = 0;
    int first_step = 0;
    int end_step = 0;
    /// The blocks at the other ends of its two connections.
    int receiver = kNone;
    int sender = kNone;
  };

  /// The file, for messages.
  std::string origin;
  std::string name;
  /// Empty for "custom", whose result nothing defines.
  std::optional<Collective> collective;
  Protocol protocol = Protocol::Simple;
  int ranks = 0;
  int channels = 1;
  /// Per block, if the file says.
  std::optional<int> threads;
  /// How many make up nccl-tests' size.
  int chunks = 1;
  /// By rank and Buffer, its chunks.
  std::vector<std::array<int, 3>> buffers;
  bool in_place = false;
  bool out_of_place = false;
  /// MSCCL runs it at these sizes, both included.
  Bytes min_size;
  Bytes max_size;
  /// Rank after rank, and block after block.
  std::vector<Block> blocks;
  std::vector<Step> steps;
  Notes notes;

  [[nodiscard]] const Block& block_of(int step) const { return blocks[steps[step].block]; }
  /// The step before it in its block.
  [[nodiscard]] int previous(int step) const { return step > block_of(step).first_step ? step - 1 : kNone; }
  /// Of the rank that has the most.
  [[nodiscard]] int most_blocks() const;
  /// "rank 3, block 1, step 4".
  [[nodiscard]] std::string step_name(int step) const;
  /// Throws Error with the step's line and name, followed by `cause`.
  [[noreturn]] void blame(int step, const std::string& cause) const;
};

/// "scratch chunk 2".
std::string chunk_name(UserSchedule::Chunk chunk);

}  // namespace collsim::detail
