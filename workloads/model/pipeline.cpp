#include "workloads/model/pipeline.hpp"

#include <algorithm>

namespace collsim::detail {

Pipeline::Pipeline(const Training& training, const Layout& layout)
    : training_(training),
      layout_(layout),
      blocks_(model_blocks(training, layout)),
      chunks_(layout.pp > 1 ? layout.pp * training.virtual_stages : 1) {
  const int layers = training.model.depth();
  const auto chunks = static_cast<int>(chunks_.size());
  // Where the layers do not divide evenly, the embedding and the head each take the place of one.
  const int ends = layers % chunks == 0 ? 0 : 1;
  const int places = layers + 2 * ends;
  chunks_.front().push_back({&blocks_.embedding});
  for (int chunk = 0, layer = 0, end = -ends; chunk < chunks; ++chunk) {
    end += places / chunks + (chunk < places % chunks ? 1 : 0);
    for (; layer < std::min(end, layers); ++layer) chunks_[chunk].push_back({&blocks_.layers[layer], layer});
  }
  chunks_.back().push_back({&blocks_.head});
}

std::vector<Pipeline::Part> Pipeline::parts_of(int stage) const {
  std::vector<Part> parts;
  for (std::size_t chunk = stage; chunk < chunks_.size(); chunk += layout_.pp)
    parts.insert(parts.end(), chunks_[chunk].begin(), chunks_[chunk].end());
  return parts;
}

/// A stage runs forward passes until the first backward pass can have come back, and then takes turns.
/// Interleaved, the micro-batches go through each of its chunks in rounds of at least one per stage.
std::vector<Pipeline::Pass> Pipeline::passes_of(int stage) const {
  const int stages = layout_.pp;
  const int batches = layout_.micro_batches;
  const int own_chunks = static_cast<int>(chunks_.size()) / stages;
  const int rounds = std::max(1, batches / stages);
  std::vector<Pass> forward;
  std::vector<Pass> backward;
  for (std::int64_t round = 0; round < rounds; ++round) {
    const auto first = static_cast<int>(round * batches / rounds);
    const auto end = static_cast<int>((round + 1) * batches / rounds);
    for (int own = 0; own < own_chunks; ++own) {
      for (int batch = first; batch < end; ++batch) {
        forward.push_back({own * stages + stage, batch, false});
        backward.push_back({(own_chunks - 1 - own) * stages + stage, batch, true});
      }
    }
  }
  const int later_stages = stages - 1 - stage;
  const std::size_t ahead =
      own_chunks == 1 ? later_stages : 2 * later_stages + (own_chunks - 1) * divide_up(batches, rounds);
  std::vector<Pass> passes;
  for (std::size_t i = 0; i < forward.size() + ahead; ++i) {
    if (i < forward.size()) passes.push_back(forward[i]);
    if (i >= ahead) passes.push_back(backward[i - ahead]);
  }
  return passes;
}

}  // namespace collsim::detail
