// A transformer's shape and how it is trained, as plain values.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/units.hpp"

namespace collsim::detail {

/// A decoder: layers of attention and feed-forward between an embedding and an output head.
struct Transformer {
  /// DeepSeek's attention, which makes queries, keys and values from narrow projections.
  struct Latent {
    /// 0 if queries are made directly.
    int query_rank = 0;
    int key_value_rank = 0;
    /// The part of `head_size` that all heads' keys share.
    int rotary_size = 0;
    bool operator==(const Latent&) const = default;
  };
  struct Attention {
    int key_value_heads = 0;
    /// Of a query or key.
    int head_size = 0;
    int value_size = 0;
    /// One matrix makes both.
    bool keys_are_values = false;
    /// How far back a token attends.
    std::optional<int> window;
    /// The window does not slide: a token attends within its chunk of that size.
    bool chunked = false;
    std::optional<Latent> latent;
    bool operator==(const Attention&) const = default;
  };
  /// What a user states of a layer of any architecture, apart from its routed experts.
  struct Totals {
    double parameters = 0;
    /// Of one token's forward pass.
    double flops = 0;
    /// How many parts, such as attention, tensor parallelism splits and joins again.
    int sublayers = 2;
    bool operator==(const Totals&) const = default;
  };
  struct Layer {
    Attention attention;
    bool has_experts = false;
    /// In place of the attention and the feed-forward.
    std::optional<Totals> totals;
    bool operator==(const Layer&) const = default;
  };
  struct Experts {
    int count = 0;
    /// Per token.
    int active = 0;
    double width = 0;
    /// Of the experts that every token passes, together.
    int shared_width = 0;
    /// The router cuts the experts into `groups`, and picks a token's from only so many of them.
    int groups = 1;
    int active_groups = 1;
  };

  std::vector<Layer> layers;
  int hidden = 0;
  /// 0 where the layers are given as totals.
  int heads = 0;
  /// The width of a feed-forward without experts.
  int width = 0;
  int vocabulary = 0;
  /// A feed-forward has three matrices, not two.
  bool gated = false;
  /// The head uses the embedding's weights.
  bool tied = false;
  /// Present if any layer has them.
  std::optional<Experts> experts;

  [[nodiscard]] int depth() const { return static_cast<int>(layers.size()); }
  [[nodiscard]] bool is_given_as_totals() const { return layers.at(0).totals.has_value(); }
};

enum class Recompute { None, Selective, Full };
inline constexpr std::array<std::string_view, 3> kRecomputeNames = {"none", "selective", "full"};
enum class Sharding { None, Optimizer, Fsdp };
inline constexpr std::array<std::string_view, 3> kShardingNames = {"none", "optimizer", "fsdp"};
enum class Stack { Megatron, PyTorch };
inline constexpr std::array<std::string_view, 2> kStackNames = {"megatron", "pytorch"};
enum class Dispatcher { AllToAll, DeepEp };
inline constexpr std::array<std::string_view, 2> kDispatcherNames = {"alltoall", "deepep"};

/// The axes of a model's layout, in their usual order.
inline constexpr std::array<std::string_view, 5> kModelAxes = {"tp", "cp", "ep", "dp", "pp"};

struct Training {
  /// Where "training" stands in the file, for errors.
  std::string place;
  Transformer model;
  /// In sequences.
  std::int64_t global_batch = 0;
  int micro_batch = 1;
  int sequence = 0;
  Stack stack = Stack::Megatron;
  Recompute recompute = Recompute::None;
  Sharding sharding = Sharding::None;
  /// Over how many GPUs the sharding goes. Absent: over all that hold the same weights.
  std::optional<int> shard;
  /// How many GPUs split an expert. Absent: as many as split attention.
  std::optional<int> expert_tp;
  Dispatcher dispatcher = Dispatcher::AllToAll;
  bool sequence_parallel = false;
  /// Above 1, the pipeline is interleaved.
  int virtual_stages = 1;
  bool flash_attention = true;
  bool overlap_gradients = true;
  bool overlap_pipeline = false;
  bool overlap_tensor = false;
  bool overlap_experts = false;
  /// Of a weight or an activation, and of a gradient.
  Bytes element{2};
  Bytes gradient_element{2};
  /// Matrices are multiplied in 8 bits.
  bool fp8 = false;
  /// Replaces the compute model.
  std::optional<double> measured_tflops;
};

}  // namespace collsim::detail
