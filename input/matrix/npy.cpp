// The format is that of numpy.lib.format: a magic string, a version, a header's length, the header as a
// Python dictionary, and the values.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "core/error.hpp"
#include "core/text.hpp"
#include "input/matrix/entries.hpp"

namespace collsim::detail {
namespace {

std::uint64_t unsigned_of_bytes(std::string_view bytes, bool big_endian) {
  std::uint64_t value = 0;
  for (std::size_t at = 0; at < bytes.size(); ++at)
    value = value << 8 | static_cast<unsigned char>(bytes[big_endian ? at : bytes.size() - 1 - at]);
  return value;
}

/// `type` is as in "<i8".
double npy_value(std::string_view bytes, std::string_view type) {
  const std::uint64_t bits = unsigned_of_bytes(bytes, type[0] == '>');
  if (type[1] == 'u') return static_cast<double>(bits);
  if (type[1] == 'f')
    return bytes.size() == 8 ? std::bit_cast<double>(bits)
                             : std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  const std::size_t unused = 64 - 8 * bytes.size();
  return static_cast<double>(static_cast<std::int64_t>(bits << unused) >> unused);
}

/// What follows a key of the header, from `open` up to `close`. Empty if it is not there.
std::string_view npy_field(std::string_view header, std::string_view key, char open, char close) {
  const std::size_t at = header.find(fmt::format("'{}'", key));
  const std::size_t begin = at == std::string_view::npos ? at : header.find(open, at + key.size() + 2);
  if (begin == std::string_view::npos) return {};
  header.remove_prefix(begin + 1);
  return trim(header.substr(0, header.find(close)));
}

}  // namespace

TrafficMatrix parse_npy_matrix(std::string_view content, const std::string& origin, MatrixRanks ranks,
                               Notes& notes) {
  const auto take = [&](std::size_t count) {
    if (count > content.size()) throw Error(origin, "the NumPy file is cut off");
    return std::exchange(content, content.substr(count)).substr(0, count);
  };
  const char version = take(kNpyMagic.size() + 2)[kNpyMagic.size()];
  const std::string_view header = take(unsigned_of_bytes(take(version == 1 ? 2 : 4), false));

  constexpr auto kTypes =
      std::to_array<std::string_view>({"i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8"});
  const std::string_view type = npy_field(header, "descr", '\'', '\'');
  if (type.empty() || std::ranges::count(kTypes, type.substr(1)) == 0)
    throw Error(origin, fmt::format("the array's type is {}; save integers, or floats of 32 or 64 bits",
                                    quote(type)));
  const std::string_view shape = npy_field(header, "shape", '(', ')');
  const auto sides = split(shape, ',');
  const std::int64_t rows = parse_integer(trim(sides.front())).value_or(-1);
  const std::int64_t columns = parse_integer(trim(sides.back())).value_or(-1);
  if (sides.size() != 2 || rows < 0 || columns < 0)
    throw Error(origin, fmt::format("the array's shape is {}, and a matrix has two axes", quote(shape)));
  if (rows != ranks.count() || columns != ranks.count())
    throw Error(origin, wrong_shape_text(rows, columns, ranks));

  const bool by_column = npy_field(header, "fortran_order", ':', ',') == "True";
  TrafficMatrix matrix(ranks.count());
  for (int index = 0; index < rows * columns; ++index) {
    Rank from = index / ranks.count();
    Rank to = index % ranks.count();
    if (by_column) std::swap(from, to);
    const double bytes = npy_value(take(type[2] - '0'), type);
    try {
      matrix.at(from, to) = matrix_entry(bytes, notes);
    } catch (const Error& error) {
      throw Error(fmt::format("{}: row {}, column {} ({})", origin, from, to, entry_meaning(from, to)),
                  error.what());
    }
  }
  return matrix;
}

}  // namespace collsim::detail
