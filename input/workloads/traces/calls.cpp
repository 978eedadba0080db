#include "input/workloads/traces/calls.hpp"

#include <algorithm>
#include <array>

#include "core/quantities.hpp"
#include "core/text.hpp"
#include "input/scenario/job_reader.hpp"
#include "spec/limits.hpp"

namespace collsim::detail {
namespace {

constexpr std::size_t kLongestGroupName = 64;

/// Parts of folded names. The first that is found applies.
constexpr auto kCollectiveWords = std::to_array<std::pair<std::string_view, Collective>>({
    {"allreduce", Collective::AllReduce},
    {"barrier", Collective::AllReduce},
    {"allgather", Collective::AllGather},
    {"reducescatter", Collective::ReduceScatter},
    {"alltoall", Collective::AllToAll},
    {"broadcast", Collective::Broadcast},
    {"reduce", Collective::Reduce},
    {"gather", Collective::Gather},
    {"scatter", Collective::Scatter},
    {"send", Collective::SendRecv},
    {"recv", Collective::SendRecv},
});

/// The same for the names of ATen ("Long") and of C++ ("long int", "c10::Half").
constexpr auto kTypeWords = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"float8", "f8e4m3"},
    // An element holds two such numbers.
    {"float4", "uint8"},
    {"bfloat16", "bfloat16"},
    {"half", "half"},
    {"short", "half"},
    {"int16", "half"},
    {"double", "double"},
    {"float", "float"},
    {"long", "int64"},
    {"int64", "int64"},
    {"int8", "int8"},
    {"char", "int8"},
    {"byte", "uint8"},
    {"bool", "uint8"},
    {"int", "int32"},
});

template <typename Value, std::size_t kCount>
std::optional<Value> named_in(std::string_view text,
                              const std::array<std::pair<std::string_view, Value>, kCount>& table) {
  const std::string folded = fold_name(text);
  for (const auto& [word, value] : table) {
    if (folded.find(word) != std::string::npos) return value;
  }
  return std::nullopt;
}

/// 0, which stands for unknown, unless it is a size.
Bytes size_of_elements(double elements, Bytes element) {
  const double bytes = elements * element.as_double();
  return Bytes(bytes > 0 && bytes <= kLargestSize.as_double() ? static_cast<std::int64_t>(bytes) : 0);
}

/// Up to the first item that is no number from 0 to `most`, such as "...".
template <typename Number>
std::vector<Number> leading_numbers(std::string_view list, Number most) {
  std::vector<Number> numbers;
  if (!list.starts_with('[')) return numbers;
  for (const std::string_view item : split(list.substr(1, list.find(']') - 1), ',')) {
    const auto number = parse_integer(trim(item));
    if (!number || *number < 0 || *number > most) break;
    numbers.push_back(static_cast<Number>(*number));
  }
  return numbers;
}

}  // namespace

ProfilerTrace::Call call_described_by(const TraceEvent& event) {
  ProfilerTrace::Call call{
      .collective = named_in(event.collective.empty() ? event.name : event.collective, kCollectiveWords),
      .group = event.group_description.substr(0, kLongestGroupName),
      .group_id = event.group_name.substr(0, kLongestGroupName),
      .group_size = static_cast<int>(std::clamp<double>(event.group_size, 0, kMaxGpus)),
      .ranks = leading_numbers<Rank>(event.group_ranks, kMaxGpus - 1)};
  // The arguments of record_param_comms are not the call's tensors.
  const bool by_shape = event.name.starts_with("nccl:") && event.dtype.empty();
  const std::string& type_name = by_shape ? event.first_input_type : event.dtype;
  if (const auto type = named_in(type_name, kTypeWords)) {
    const bool is_complex = fold_name(type_name).find("complex") != std::string::npos;
    const Bytes element = element_size(*type).value_or(Bytes()) * (is_complex ? 2 : 1);
    call.dtype = *type;
    call.in = size_of_elements(by_shape ? event.first_input_elements : event.elements_in, element);
    call.out = size_of_elements(event.elements_out, element);
  }
  if (call.collective == Collective::AllToAll) {
    call.in_rows = leading_numbers(event.split_in, kLargestSize.count());
    call.out_rows = leading_numbers(event.split_out, kLargestSize.count());
  }
  const bool has_peer = event.peer && *event.peer >= 0 && *event.peer < kMaxGpus;
  if (const Bytes size = std::max(call.in, call.out);
      call.collective == Collective::SendRecv && has_peer && size > Bytes())
    call.messages = {{static_cast<Rank>(*event.peer), event.collective == "send", size}};
  return call;
}

void complete_call(ProfilerTrace::Call& call, const ProfilerTrace::Call& other) {
  // All of NCCL's point-to-point collectives run the kernel SendRecv.
  if (other.collective && (!call.collective || call.collective == Collective::SendRecv))
    call.collective = other.collective;
  if (call.in == Bytes() && call.out == Bytes()) {
    call.in = other.in;
    call.out = other.out;
    call.dtype = other.dtype;
    call.in_rows = other.in_rows;
    call.out_rows = other.out_rows;
  }
  if (call.messages.empty() || other.is_batch) call.messages = other.messages;
  call.is_batch = call.is_batch || other.is_batch;
  if (call.group_size > 0 || !call.ranks.empty()) return;
  call.group = other.group;
  call.group_id = other.group_id;
  call.group_size = other.group_size;
  call.ranks = other.ranks;
}

}  // namespace collsim::detail
