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
/// In bytes. DeepEP has no kernels for wider tokens.
constexpr double kDeepEpElement = 2;

/// To how many tokens one attends, on average, under a causal mask.
double attended_tokens(const Transformer::Attention& shape, int tokens) {
  const double sequence = tokens;
  const double window = std::min(tokens, shape.window.value_or(tokens));
  if (!shape.chunked) return window * (1 - window / sequence / 2);
  const double last_chunk = std::fmod(sequence, window);
  return ((sequence - last_chunk) * window + last_chunk * last_chunk) / sequence / 2;
}

void add_call(std::vector<BlockCall>& calls, const BlockCall& added) {
  const auto same = std::ranges::find_if(calls, [&](const BlockCall& known) {
    return known.group == added.group && known.collective == added.collective && known.bytes == added.bytes;
  });
  if (same == calls.end()) return calls.push_back(added);
  same->repeats += added.repeats;
}

void add_pass(BlockPass& pass, const BlockPass& again) {
  const auto add_calls = [](std::vector<BlockCall>& calls, const std::vector<BlockCall>& added) {
    for (const BlockCall& call : added) add_call(calls, call);
  };
  pass.work += again.work;
  add_calls(pass.calls, again.calls);
  add_calls(pass.throughout, again.throughout);
  for (const auto overlap : {&BlockPass::ring, &BlockPass::tensor}) {
    (pass.*overlap).work += (again.*overlap).work;
    add_calls((pass.*overlap).calls, (again.*overlap).calls);
  }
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
        is_megatron_(training.stack == Stack::Megatron),
        block_{.name = name} {}

  Block embedding() && {
    block_.dense_parameters = per_gpu(model_.vocabulary) * model_.hidden;
    elementwise(3 * tokens_ * model_.hidden, 3);
    combine_outputs(block_.forward.calls);
    gather_inputs(block_.backward.calls);
    return finish();
  }

  Block layer(const Transformer::Layer& layer) && {
    is_narrow_ = training_.fp8;
    pipelines_tensor_ = training_.overlap_tensor;
    const Transformer::Experts* experts = layer.has_experts && model_.experts ? &*model_.experts : nullptr;
    if (layer.totals) {
      stated_totals(*layer.totals);
    } else {
      attention(layer.attention);
      // In a layer with experts, this is their router.
      block_.dense_parameters += experts != nullptr
                                     ? linear(Split::No, own_tokens_, model_.hidden, experts->count)
                                     : feed_forward(model_.width);
    }
    const int sublayers = layer.totals ? layer.totals->sublayers : 2;
    for (int sublayer = 1; sublayer <= sublayers; ++sublayer) {
      norm_and_residual();
      if (experts != nullptr && sublayer == sublayers) {
        mixture(*experts);
      } else {
        tensor_parallel();
      }
    }
    recompute();
    return finish();
  }

  Block head() && {
    norm_and_residual();
    const double logits = tokens_ * per_gpu(model_.vocabulary);
    const double weights = linear(Split::ByColumns, tokens_, model_.hidden, per_gpu(model_.vocabulary));
    if (!model_.tied || layout_.pp > 1) block_.dense_parameters = weights;
    elementwise(kLogitPasses * logits, 8);
    block_.kept_bytes += logits * (element_ + 4);
    // Megatron turns the logits into their gradients in place. PyTorch makes two more tensors of 32 bits.
    if (!is_megatron_) block_.passing_bytes += logits * 8;
    around_columns();
    return finish();
  }

 private:
  /// How tensor parallelism cuts a matrix.
  enum class Split { No, ByColumns, ByRows };

  [[nodiscard]] double per_gpu(double whole) const { return whole / layout_.tp; }
  [[nodiscard]] double input_element() const { return is_narrow_ ? 1 : element_; }
  void keep(double elements) { block_.kept_bytes += elements * element_; }
  /// Transformer Engine keeps a product's input as it multiplied it.
  void keep_input(double elements) {
    block_.kept_bytes += elements * (is_megatron_ ? input_element() : element_);
  }

  /// Pipelined calls go piece by piece, and one piece has no transfer to hide. Otherwise only Megatron
  /// overlaps: in the backward pass of a matrix that is split by columns.
  void add_product(BlockPass& pass, Split split, const ComputeWork& work) const {
    const bool hides = is_megatron_ && split == Split::ByColumns && &pass == &block_.backward;
    const double pipelined = pipelines_tensor_ && split != Split::No ? 1 - 1.0 / layout_.tp : 0;
    const double share = layout_.tp > 1 && hides ? 1 : pipelined;
    pass.tensor.work += work * share;
    pass.work += work * (1 - share);
  }

  void multiply(Split split, double flops, ComputeWork product) {
    (is_narrow_ ? product.narrow : product.matmul) = flops;
    add_product(block_.forward, split, product);
    add_product(block_.backward, split, product * 2);
    products_ += product;
  }

  /// `count` matrices share the tokens. Returns their parameters.
  double linear(Split split, double tokens, double in, double out, double count = 1) {
    // Activations arrive while the tensor cores work. The weights' time shows where a matrix has few tokens.
    multiply(split, 2 * tokens * in * out * flops_scale_,
             {.operands = count * in * out * input_element(), .kernels = count});
    if (is_narrow_) {
      // Inputs and the outputs' gradients are read, and written in 8 bits by rows and by columns.
      block_.forward.work += {.elementwise = tokens * in * (element_ + 2), .kernels = count};
      block_.backward.work += {.elementwise = tokens * out * (element_ + 2), .kernels = count};
    }
    return count * in * out;
  }

  void elementwise(double elements_moved, double kernels) {
    const ComputeWork work{.elementwise = elements_moved * element_, .kernels = kernels};
    block_.forward.work += work;
    block_.backward.work += work * kElementwiseBackward;
  }

  /// Tensor parallelism repeats these on every GPU, unless the sequence is split too. Megatron then keeps
  /// only its own part of the norm's output, and gathers it again.
  void norm_and_residual() {
    elementwise(kNormAndResidualPasses * own_tokens_ * model_.hidden, 3);
    keep(own_tokens_ * model_.hidden);
    keep_input((is_megatron_ ? own_tokens_ : tokens_) * model_.hidden);
  }

  /// Of `count` experts that share the tokens, or else the layer's own. `width` is what one GPU has.
  double matrix_pair(bool of_experts, double tokens, double width, double count) {
    const double matrices_in = model_.gated ? 2 : 1;
    elementwise((matrices_in + 1) * tokens * width, 1);
    keep(matrices_in * tokens * width);
    keep_input(tokens * width);
    return linear(of_experts ? Split::No : Split::ByColumns, tokens, model_.hidden, matrices_in * width,
                  count) +
           linear(of_experts ? Split::No : Split::ByRows, tokens, width, model_.hidden, count);
  }

  double feed_forward(double width) { return matrix_pair(false, tokens_, per_gpu(width), 1); }

  /// It moves and keeps what a gated feed-forward with as many parameters does.
  void stated_totals(const Transformer::Totals& totals) {
    flops_scale_ = totals.flops / (2 * totals.parameters);
    block_.dense_parameters = feed_forward(totals.parameters / 3 / model_.hidden);
    flops_scale_ = 1;
  }

  void attention(const Transformer::Attention& shape) {
    const double heads = per_gpu(model_.heads);
    const double queries = heads * shape.head_size;
    const double key_value_heads = std::max(1.0, per_gpu(shape.key_value_heads));
    const double keys_and_values = key_value_heads * (shape.head_size + shape.value_size);
    const auto by_columns = [&](double in, double out) { return linear(Split::ByColumns, tokens_, in, out); };
    double& parameters = block_.dense_parameters;
    if (const auto& latent = shape.latent) {
      parameters += linear(Split::No, own_tokens_, model_.hidden,
                           latent->query_rank + latent->key_value_rank + latent->rotary_size);
      parameters += by_columns(latent->query_rank > 0 ? latent->query_rank : model_.hidden, queries);
      parameters += by_columns(latent->key_value_rank, keys_and_values - heads * latent->rotary_size);
    } else {
      const double made = shape.keys_are_values ? key_value_heads * shape.head_size : keys_and_values;
      parameters += by_columns(model_.hidden, queries + made);
    }
    parameters += linear(Split::ByRows, tokens_, heads * shape.value_size, model_.hidden);
    // Queries and keys are read, rotated and written.
    const double operands = tokens_ * (queries + keys_and_values + heads * shape.value_size);
    elementwise(2 * tokens_ * (queries + key_value_heads * shape.head_size), 3);
    keep(operands);
    attention_core(shape, heads, operands, tokens_ * keys_and_values * element_);
  }

  void attention_core(const Transformer::Attention& shape, double heads, double operands,
                      double key_value_bytes) {
    const double flops_per_score = 2.0 * (shape.head_size + shape.value_size);
    ComputeWork forward{.operands = operands * element_, .kernels = 1.0 * layout_.cp};
    ComputeWork backward = forward * 2;
    // PyTorch keeps what a fused kernel gives, which is dear to make and small.
    const bool again =
        training_.recompute == Recompute::Selective && (is_megatron_ || !training_.flash_attention);
    if (training_.flash_attention) {
      forward.exponentials = backward.exponentials =
          tokens_ * heads * attended_tokens(shape, training_.sequence);
      forward.attention = forward.exponentials * flops_per_score;
      backward.attention = kFusedAttentionBackward * forward.attention;
    } else {
      const double scores = tokens_ * heads * training_.sequence;
      const ComputeWork products{.matmul = scores * flops_per_score, .kernels = 1};
      const ComputeWork softmax{.elementwise = kScorePasses * scores * element_, .kernels = 2};
      forward += products + softmax;
      backward += products * 2 + softmax * kElementwiseBackward;
      (again ? block_.passing_bytes : block_.kept_bytes) += kKeptScores * scores * element_;
    }
    around_ring(block_.forward, forward, key_value_bytes, 1);
    // Their gradients travel with keys and values.
    around_ring(block_.backward, again ? backward + forward : backward, key_value_bytes, again ? 3 : 2);
  }

  /// Attention to the last part of the sequence has no transfer to hide.
  void around_ring(BlockPass& pass, const ComputeWork& work, double bytes, int rounds) const {
    pass.work += work * (1.0 / layout_.cp);
    pass.ring.work = work * (1 - 1.0 / layout_.cp);
    call(pass.ring.calls,
         {"keys and values", ModelGroup::Cp, Collective::SendRecv, bytes, rounds * (layout_.cp - 1)});
  }

  void mixture(const Transformer::Experts& experts) {
    if (experts.shared_width > 0) block_.dense_parameters += feed_forward(experts.shared_width);
    // The GPUs that split an expert bring different tokens, unless tp gives all of them the same.
    const bool regathers = training_.sequence_parallel || layout_.tp == 1;
    const double met = own_tokens_ * (regathers ? layout_.expert_tp : 1);
    block_.expert_parameters = matrix_pair(true, met * experts.active, experts.width / layout_.expert_tp,
                                           1.0 * experts.count / layout_.ep);
    // Tokens are sorted by expert, and back.
    const double routed = own_tokens_ * experts.active * model_.hidden;
    elementwise(4 * routed, 10);
    keep_input(routed);
    if (!is_megatron_) keep(routed);
    // Without an alltoall before it, a token is gathered once and not once for each of its experts.
    const double joined = met * (layout_.ep > 1 && regathers ? experts.active : 1) * model_.hidden * element_;
    const ModelGroup group = layout_.expert_tp == layout_.tp ? ModelGroup::Tp : ModelGroup::ExpertTp;
    for (BlockPass* pass : {&block_.forward, &block_.backward}) {
      pass->work.experts += 1.0 * experts.count / layout_.ep;
      auto& calls = overlaps_experts(training_, layout_) ? pass->throughout : pass->calls;
      if (training_.dispatcher == Dispatcher::DeepEp) {
        for (const Collective way : {Collective::Dispatch, Collective::Combine})
          call(calls, {"tokens", ModelGroup::Ep, way, own_tokens_ * model_.hidden * kDeepEpElement});
      } else {
        call(calls, {"tokens", ModelGroup::Ep, Collective::AllToAll, routed * element_, 2});
      }
      if (regathers) call(pass->calls, {"activations", group, Collective::AllGather, joined});
      call(pass->calls,
           {"activations", group, regathers ? Collective::ReduceScatter : Collective::AllReduce, joined});
    }
    if (experts.shared_width > 0) tensor_parallel();
  }

  void call(std::vector<BlockCall>& calls, const BlockCall& added) const {
    if (size_of(added.group, layout_) > 1) add_call(calls, added);
  }

  /// Transformer Engine narrows a product's input before it gathers it.
  void gather_inputs(std::vector<BlockCall>& calls) const {
    if (!training_.sequence_parallel) return;
    const double element = is_megatron_ ? input_element() : element_;
    call(calls, {"activations", ModelGroup::Tp, Collective::AllGather, tokens_ * model_.hidden * element});
  }

  void combine_outputs(std::vector<BlockCall>& calls) const {
    const Collective collective =
        training_.sequence_parallel ? Collective::ReduceScatter : Collective::AllReduce;
    call(calls, {"activations", ModelGroup::Tp, collective, tokens_ * model_.hidden * element_});
  }

  [[nodiscard]] std::vector<BlockCall>& tensor_calls(BlockPass& pass) const {
    return pipelines_tensor_ ? pass.tensor.calls : pass.calls;
  }

  void around_columns() {
    gather_inputs(tensor_calls(block_.forward));
    if (is_megatron_) gather_inputs(block_.backward.tensor.calls);
    combine_outputs(is_megatron_ ? block_.backward.tensor.calls : tensor_calls(block_.backward));
  }

  /// Around a pair of matrices that are split by columns and by rows.
  void tensor_parallel() {
    around_columns();
    combine_outputs(tensor_calls(block_.forward));
    gather_inputs(tensor_calls(block_.backward));
  }

  void recompute() {
    if (training_.recompute == Recompute::Full) {
      add_pass(block_.backward, block_.forward);
      block_.passing_bytes = block_.kept_bytes;
      block_.kept_bytes = own_tokens_ * model_.hidden * element_;
    } else if (training_.recompute == Recompute::Selective && !is_megatron_) {
      // PyTorch's policy by operation keeps the output of every second product, and makes the rest again.
      block_.backward.work += products_ * 0.5 + ComputeWork{.elementwise = block_.forward.work.elementwise};
      block_.kept_bytes /= 2;
      block_.passing_bytes += block_.kept_bytes;
    }
  }

  /// Each micro-batch adds its gradients to the sum, which Megatron does in the product. FSDP also copies
  /// weights out of a gathered buffer.
  Block finish() {
    const double added = (is_megatron_ ? 0 : element_) + 2 * training_.gradient_element.as_double();
    block_.backward.work += {.operands = block_.parameters() * added, .kernels = 4};
    if (gathers_for_each_pass(training_, layout_)) {
      for (BlockPass* pass : {&block_.forward, &block_.backward})
        pass->work += {.operands = 2 * block_.parameters() * element_, .kernels = 2};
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
  bool is_megatron_;
  /// Neither holds for the embedding or the head.
  bool is_narrow_ = false;
  bool pipelines_tensor_ = false;
  /// A product's FLOPs over those that its matrix implies.
  double flops_scale_ = 1;
  /// Of the forward pass.
  ComputeWork products_;
  Block block_;
};

}  // namespace

ModelBlocks model_blocks(const Training& training, const Layout& layout) {
  const auto builder = [&](std::string_view name) { return BlockBuilder(training, layout, name); };
  const double activations = training.element.as_double() * training.micro_batch * training.sequence /
                             layout.cp * training.model.hidden / (training.sequence_parallel ? layout.tp : 1);
  return {.embedding = builder("embedding").embedding(),
          .layers = mapped(training.model.layers,
                           [&](const Transformer::Layer& layer) { return builder("layer").layer(layer); }),
          .head = builder("head").head(),
          .hand_over = {"activations", ModelGroup::Pp, Collective::SendRecv, activations}};
}

double optimizer_state_bytes(const Training& training) { return training.element < Bytes(4) ? 12 : 8; }

/// The state is read and written. A gradient is cleared, and passed over for its norm, its clipping and the
/// update.
ComputeWork optimizer_work(const Training& training, double parameters) {
  const double bytes = 2 * optimizer_state_bytes(training) + training.element.as_double() +
                       5 * training.gradient_element.as_double();
  return {.operands = parameters * bytes};
}

}  // namespace collsim::detail
