#include "workloads/model/blocks.hpp"

#include <algorithm>
#include <cmath>

#include "core/mapped.hpp"

namespace collsim::detail {
namespace {

// How often a forward pass loads or stores each element of a tensor.
/// A norm reads and writes; adding the residual reads two and writes one.
constexpr double kNormAndResidualPasses = 5;
/// The product writes them, softmax and dropout each read and write, the mask has half their size, and the
/// next product reads them.
constexpr double kScorePasses = 6.5;
/// Logits are widened to 32 bits, and the loss reads and writes them twice.
constexpr double kLogitPasses = 10;

/// Backwards, an operation on single elements also reads what the forward pass kept.
constexpr double kElementwiseBackward = 1.5;
/// A fused kernel makes the scores again, beside the four products of the gradients.
constexpr double kFusedAttentionBackward = 2.5;
/// Scores, their softmax and a mask of half their size.
constexpr double kKeptScores = 2.5;

/// To how many tokens one attends, on average, under a causal mask.
double attended_tokens(const Transformer::Attention& shape, int tokens) {
  const double sequence = tokens;
  const double window = std::min(tokens, shape.window.value_or(tokens));
  if (!shape.chunked) return window * (1 - window / sequence / 2);
  const double last_chunk = std::fmod(sequence, window);
  return ((sequence - last_chunk) * window + last_chunk * last_chunk) / sequence / 2;
}

class BlockBuilder {
 public:
  BlockBuilder(const Training& training, const Layout& layout, std::string_view name)
      : training_(training),
        model_(training.model),
        layout_(layout),
        element_(training.element.as_double()),
        tokens_(1.0 * training.micro_batch * training.sequence / layout.cp),
        own_tokens_(training.sequence_parallel ? tokens_ / layout.tp : tokens_),
        block_{.name = name} {}

  Block embedding() && {
    block_.dense_parameters = per_gpu(model_.vocabulary) * model_.hidden;
    elementwise(3 * tokens_ * model_.hidden, 3);
    combine_outputs(block_.forward, tokens_);
    if (training_.sequence_parallel) gather_inputs(block_.backward, tokens_);
    return finish();
  }

  Block layer(const Transformer::Layer& layer) && {
    const auto experts = layer.has_experts ? model_.experts : std::nullopt;
    if (layer.totals) {
      stated_totals(*layer.totals);
    } else {
      attention(layer.attention);
      // In a layer with experts, this is their router.
      block_.dense_parameters += experts ? linear(own_tokens_, model_.hidden, experts->count)
                                         : feed_forward(tokens_, model_.width, 1);
    }
    const int sublayers = layer.totals ? layer.totals->sublayers : 2;
    for (int sublayer = 1; sublayer <= sublayers; ++sublayer) {
      norm_and_residual();
      if (experts && sublayer == sublayers) {
        mixture(*experts);
      } else {
        tensor_parallel(tokens_);
      }
    }
    if (training_.recompute == Recompute::Full) recompute_all();
    return finish();
  }

  Block head() && {
    norm_and_residual();
    const double weights = linear(tokens_, model_.hidden, per_gpu(model_.vocabulary));
    if (!model_.tied || layout_.pp > 1) block_.dense_parameters = weights;
    elementwise(kLogitPasses * tokens_ * per_gpu(model_.vocabulary), 8);
    block_.kept_bytes += tokens_ * per_gpu(model_.vocabulary) * (element_ + 4);
    if (training_.sequence_parallel) gather_inputs(block_.forward, tokens_);
    combine_outputs(block_.backward, tokens_);
    return finish();
  }

 private:
  [[nodiscard]] double per_gpu(double whole) const { return whole / layout_.tp; }
  void keep(double elements) { block_.kept_bytes += elements * element_; }

  /// `count` matrices share the tokens. Returns their parameters.
  double linear(double tokens, double in, double out, double count = 1) {
    const ComputeWork product{.matmul = 2 * tokens * in * out,
                              .memory = (tokens * (in + out) + count * in * out) * element_,
                              .kernels = 1};
    block_.forward.work += product;
    block_.backward.work += product * 2;
    return count * in * out;
  }

  void elementwise(double elements_moved, double kernels) {
    const ComputeWork work{.memory = elements_moved * element_, .kernels = kernels};
    block_.forward.work += work;
    block_.backward.work += work * kElementwiseBackward;
  }

  /// Tensor parallelism repeats these on every GPU, unless the sequence is split too.
  void norm_and_residual() {
    elementwise(kNormAndResidualPasses * own_tokens_ * model_.hidden, 3);
    keep(2 * own_tokens_ * model_.hidden);
  }

  double feed_forward(double tokens, double width, double count) {
    const double matrices_in = model_.gated ? 2 : 1;
    elementwise((matrices_in + 1) * tokens * per_gpu(width), 1);
    keep((matrices_in + 1) * tokens * per_gpu(width));
    return linear(tokens, model_.hidden, matrices_in * per_gpu(width), count) +
           linear(tokens, per_gpu(width), model_.hidden, count);
  }

  /// It moves and keeps what a gated feed-forward with as many parameters does.
  void stated_totals(const Transformer::Totals& totals) {
    block_.dense_parameters = feed_forward(tokens_, totals.parameters / 3 / model_.hidden, 1);
    block_.forward.work.matmul = tokens_ * per_gpu(totals.flops);
    block_.backward.work.matmul = 2 * block_.forward.work.matmul;
  }

  void attention(const Transformer::Attention& shape) {
    const double heads = per_gpu(model_.heads);
    const double queries = heads * shape.head_size;
    const double key_value_heads = std::max(1.0, per_gpu(shape.key_value_heads));
    const double keys_and_values = key_value_heads * (shape.head_size + shape.value_size);
    double& parameters = block_.dense_parameters;
    if (const auto& latent = shape.latent) {
      const int query_in = latent->query_rank > 0 ? latent->query_rank : model_.hidden;
      parameters += linear(own_tokens_, model_.hidden,
                           latent->query_rank + latent->key_value_rank + latent->rotary_size);
      parameters += linear(tokens_, query_in, queries);
      parameters += linear(tokens_, latent->key_value_rank, keys_and_values - heads * latent->rotary_size);
    } else {
      const double made = shape.keys_are_values ? key_value_heads * shape.head_size : keys_and_values;
      parameters += linear(tokens_, model_.hidden, queries + made);
    }
    parameters += linear(tokens_, heads * shape.value_size, model_.hidden);
    // Heads are rotated or laid out anew on the way in and out.
    const double operands = tokens_ * (queries + keys_and_values + heads * shape.value_size);
    elementwise(2 * operands, 3);
    keep(operands);
    attention_core(shape, heads, operands, tokens_ * keys_and_values * element_);
  }

  void attention_core(const Transformer::Attention& shape, double heads, double operands,
                      double key_value_bytes) {
    const double flops_per_score = 2.0 * (shape.head_size + shape.value_size);
    ComputeWork forward{.memory = operands * element_, .kernels = 1.0 * layout_.cp};
    ComputeWork backward = forward * 2;
    if (training_.flash_attention) {
      forward.attention = tokens_ * heads * attended_tokens(shape, training_.sequence) * flops_per_score;
      backward.attention = kFusedAttentionBackward * forward.attention;
    } else {
      const double scores = tokens_ * heads * training_.sequence;
      const ComputeWork products{.matmul = scores * flops_per_score, .kernels = 1};
      const ComputeWork softmax{.memory = kScorePasses * scores * element_, .kernels = 2};
      forward += products + softmax;
      backward += products * 2 + softmax * kElementwiseBackward;
      (training_.recompute == Recompute::Selective ? block_.passing_bytes : block_.kept_bytes) +=
          kKeptScores * scores * element_;
    }
    const bool again = training_.recompute == Recompute::Selective;
    around_ring(block_.forward, forward, key_value_bytes, 1);
    // Their gradients travel with keys and values.
    around_ring(block_.backward, again ? backward + forward : backward, key_value_bytes, again ? 3 : 2);
  }

  /// Attention to the last part of the sequence has no transfer to hide.
  void around_ring(BlockPass& pass, const ComputeWork& work, double bytes, int rounds) const {
    pass.work += work * (1.0 / layout_.cp);
    if (layout_.cp == 1) return;
    pass.beside_ring = work * (1 - 1.0 / layout_.cp);
    pass.ring = {"keys and values", ModelGroup::Cp, Collective::SendRecv, bytes, rounds * (layout_.cp - 1)};
  }

  void mixture(const Transformer::Experts& experts) {
    if (experts.shared_width > 0) block_.dense_parameters += feed_forward(tokens_, experts.shared_width, 1);
    block_.expert_parameters =
        feed_forward(tokens_ * experts.active, experts.width, 1.0 * experts.count / layout_.ep);
    // Tokens are sorted by expert, and back.
    const double routed = own_tokens_ * experts.active * model_.hidden;
    elementwise(4 * routed, 10);
    keep(2 * routed);
    for (BlockPass* pass : {&block_.forward, &block_.backward})
      call(*pass, {"tokens", ModelGroup::Ep, Collective::AllToAll, routed * element_, 2});
    // After an alltoall, the GPUs that split an expert hold different tokens, if they split the sequence.
    const bool regathers = layout_.ep > 1 && training_.sequence_parallel;
    tensor_parallel(regathers ? tokens_ * experts.active : tokens_);
    if (regathers && experts.shared_width > 0) tensor_parallel(tokens_);
  }

  void call(BlockPass& pass, const BlockCall& added) const {
    if (size_of(added.group, layout_) == 1) return;
    const auto same = std::ranges::find_if(pass.calls, [&](const BlockCall& known) {
      return known.group == added.group && known.collective == added.collective && known.bytes == added.bytes;
    });
    if (same == pass.calls.end()) return pass.calls.push_back(added);
    same->repeats += added.repeats;
  }

  void gather_inputs(BlockPass& pass, double tokens) const {
    call(pass, {"activations", ModelGroup::Tp, Collective::AllGather, tokens * model_.hidden * element_});
  }

  void combine_outputs(BlockPass& pass, double tokens) const {
    const Collective collective =
        training_.sequence_parallel ? Collective::ReduceScatter : Collective::AllReduce;
    call(pass, {"activations", ModelGroup::Tp, collective, tokens * model_.hidden * element_});
  }

  /// Around a pair of matrices that are split by columns and by rows.
  void tensor_parallel(double tokens) {
    for (BlockPass* pass : {&block_.forward, &block_.backward}) {
      if (training_.sequence_parallel) gather_inputs(*pass, tokens);
      combine_outputs(*pass, tokens);
    }
  }

  void recompute_all() {
    BlockPass& backward = block_.backward;
    backward.work += block_.forward.work;
    backward.beside_ring += block_.forward.beside_ring;
    for (const BlockCall& again : block_.forward.calls) call(backward, again);
    if (backward.ring) backward.ring->repeats += layout_.cp - 1;
    block_.passing_bytes = block_.kept_bytes;
    block_.kept_bytes = own_tokens_ * model_.hidden * element_;
  }

  /// Each micro-batch adds its gradients to the sum. FSDP also copies weights out of a gathered buffer.
  Block finish() {
    const double added = element_ + 2 * training_.gradient_element.as_double();
    block_.backward.work += {.memory = block_.parameters() * added, .kernels = 4};
    if (gathers_for_each_pass(training_, layout_)) {
      for (BlockPass* pass : {&block_.forward, &block_.backward})
        pass->work += {.memory = 2 * block_.parameters() * element_, .kernels = 2};
    }
    return std::move(block_);
  }

  const Training& training_;
  const Transformer& model_;
  const Layout& layout_;
  double element_;
  /// Of a micro-batch on one GPU: inside the layers that tensor parallelism splits, and between them.
  double tokens_;
  double own_tokens_;
  Block block_;
};

}  // namespace

ModelBlocks model_blocks(const Training& training, const Layout& layout) {
  const auto builder = [&](std::string_view name) { return BlockBuilder(training, layout, name); };
  const double activations = training.element.as_double() * training.micro_batch * training.sequence /
                             layout.cp * training.model.hidden;
  ModelBlocks blocks{
      .embedding = builder("embedding").embedding(),
      .layers = mapped(training.model.layers,
                       [&](const Transformer::Layer& layer) { return builder("layer").layer(layer); }),
      .head = builder("head").head(),
      .hand_over = {"activations", ModelGroup::Pp, Collective::SendRecv, activations / layout.tp}};
  // Each GPU sends only its part, even where all hold the whole.
  if (!training.sequence_parallel && layout.tp > 1)
    blocks.on_arrival.push_back({"activations", ModelGroup::Tp, Collective::AllGather, activations});
  return blocks;
}

double optimizer_state_bytes(const Training& training) { return training.element < Bytes(4) ? 12 : 8; }

/// The state is read and written. A gradient is cleared, and passed over for its norm, its clipping and the
/// update.
ComputeWork optimizer_work(const Training& training, double parameters) {
  const double bytes = 2 * optimizer_state_bytes(training) + training.element.as_double() +
                       5 * training.gradient_element.as_double();
  return {.memory = parameters * bytes};
}

}  // namespace collsim::detail
