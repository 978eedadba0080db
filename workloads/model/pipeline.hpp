// Which layers each pipeline stage holds, and the order in which it runs them: 1F1B, plain or interleaved.
#pragma once

#include <vector>

#include "workloads/model/blocks.hpp"

namespace collsim::detail {

class Pipeline {
 public:
  struct Part {
    const Block* block = nullptr;
    /// Task::kNone for the embedding and the head.
    int layer = Task::kNone;
  };
  /// Consecutive parts of the model. Stage s holds the chunks s, s + stages, and so on.
  using Chunk = std::vector<Part>;
  struct Pass {
    int chunk = 0;
    int micro_batch = 0;
    bool backward = false;
  };

  Pipeline(const Training& training, const Layout& layout);
  /// Its parts point into it.
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;

  [[nodiscard]] const Training& training() const { return training_; }
  [[nodiscard]] const Layout& layout() const { return layout_; }
  [[nodiscard]] const ModelBlocks& blocks() const { return blocks_; }
  [[nodiscard]] const std::vector<Chunk>& chunks() const { return chunks_; }
  /// Of all its chunks, in order.
  [[nodiscard]] std::vector<Part> parts_of(int stage) const;
  [[nodiscard]] std::vector<Pass> passes_of(int stage) const;

 private:
  Training training_;
  Layout layout_;
  ModelBlocks blocks_;
  std::vector<Chunk> chunks_;
};

}  // namespace collsim::detail
