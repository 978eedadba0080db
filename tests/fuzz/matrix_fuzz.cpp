// Seeds: tests/data/matrices
#include <cassert>
#include <cstdint>

#include "core/error.hpp"
#include "input/matrix/entries.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace collsim::detail;
  const std::string_view content(reinterpret_cast<const char*>(data), size);
  try {
    collsim::Notes notes;
    const TrafficMatrix matrix = (content.starts_with(kNpyMagic) ? parse_npy_matrix : parse_csv_matrix)(
        content, "input", {1, 4}, notes);
    for (const collsim::Bytes entry : matrix.entries())
      assert(entry >= collsim::Bytes() && entry <= kLargestMatrixEntry);
  } catch (const collsim::Error&) {
    return 0;
  }
  return 0;
}
