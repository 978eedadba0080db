#include "input/workloads/traces/chakra/tensors.hpp"

#include "core/mapped.hpp"
#include "core/text.hpp"

namespace collsim::detail {

/// A tensor reads "[id, storage, offset, elements, bytes of one, 'cuda:0']".
std::vector<std::pair<std::int64_t, TensorsInFlight::Extent>> TensorsInFlight::tensors_of(
    const ChakraMessage& message) {
  constexpr std::size_t kFields = 6;
  std::vector<std::pair<std::int64_t, Extent>> tensors;
  for (const std::string* values : {&message.inputs, &message.outputs}) {
    for (const std::string_view list : split(*values, '[')) {
      const auto fields = split(list.substr(0, list.find(']')), ',');
      if (fields.size() != kFields || fields.back().find("cuda") == std::string_view::npos) continue;
      const auto numbers =
          mapped(fields, [](std::string_view field) { return parse_integer(trim(field)).value_or(0); });
      const auto offset = static_cast<double>(numbers[2]);
      const auto width = static_cast<double>(numbers[4]);
      tensors.push_back({numbers[1], {offset * width, (offset + static_cast<double>(numbers[3])) * width}});
    }
  }
  return tensors;
}

void TensorsInFlight::add(const ChakraMessage& call, int node) {
  // This bounds the search. Real buffers have some dozens of buckets.
  constexpr std::size_t kMostPerStorage = 1024;
  for (auto [storage, extent] : tensors_of(call)) {
    extent.node = node;
    if (std::vector<Extent>& extents = by_storage_[storage]; extents.size() < kMostPerStorage)
      extents.push_back(extent);
  }
}

std::vector<int> TensorsInFlight::claim(const ChakraMessage& kernel) {
  std::vector<int> calls;
  if (by_storage_.empty()) return calls;
  for (const auto& [storage, used] : tensors_of(kernel)) {
    const auto found = by_storage_.find(storage);
    if (found == by_storage_.end()) continue;
    std::erase_if(found->second, [&calls, &used = used](const Extent& extent) {
      const bool overlaps = extent.begin < used.end && used.begin < extent.end;
      if (overlaps) calls.push_back(extent.node);
      return overlaps;
    });
    if (found->second.empty()) by_storage_.erase(found);
  }
  return calls;
}

}  // namespace collsim::detail
