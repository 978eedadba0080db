#include "input/text/host_list.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.hpp"
#include "core/text.hpp"
#include "spec/limits.hpp"

namespace collsim::detail {
namespace {

constexpr std::string_view kHostSeparators = ", \t\r\n";

class HostListParser {
 public:
  explicit HostListParser(std::size_t most) : most_(most) {}

  std::vector<std::string> parse(std::string_view list) && {
    for (auto start = list.find_first_not_of(kHostSeparators); start != std::string_view::npos;
         start = list.find_first_not_of(kHostSeparators)) {
      list.remove_prefix(start);
      for (std::string& name : take_pattern(list)) names_.push_back(std::move(name));
    }
    return std::move(names_);
  }

 private:
  /// One name with any number of brackets, of which the last counts fastest.
  std::vector<std::string> take_pattern(std::string_view& list) const {
    const std::string_view pattern = list;
    std::vector<std::string> names = {""};
    require_room(1, 1);
    while (true) {
      const std::string_view fixed = list.substr(0, list.find_first_of("[], \t\r\n"));
      list.remove_prefix(fixed.size());
      for (std::string& name : names) append(name, fixed);
      if (!list.starts_with('[') && !list.starts_with(']')) return names;
      const auto close = list.find(']');
      if (close == 0 || close == std::string_view::npos)
        throw Error(fmt::format("the brackets of {} do not pair up", quote(pattern)));
      const std::vector<std::string> numbers = expand_numbers(list.substr(1, close - 1), names.size());
      list.remove_prefix(close + 1);
      std::vector<std::string> longer;
      for (const std::string& name : names) {
        for (const std::string& number : numbers) append(longer.emplace_back(name), number);
      }
      names = std::move(longer);
    }
  }

  [[nodiscard]] std::vector<std::string> expand_numbers(std::string_view ranges, std::size_t prefixes) const {
    std::vector<std::string> numbers;
    for (const std::string_view range : split(ranges, ',')) {
      const auto ends = split(range, '-');
      const std::int64_t first = parse_integer(ends.front()).value_or(-1);
      const std::int64_t last = parse_integer(ends.back()).value_or(-1);
      const std::size_t width = trim(ends.front()).size();
      if (ends.size() > 2 || first < 0 || last < first || width > kMaxNameLength)
        throw Error(fmt::format("{} is not a number or a rising range such as 001-064", quote(range)));
      const auto count = static_cast<std::size_t>(last - first) + 1;
      require_room(numbers.size() + count, prefixes);
      for (std::size_t i = 0; i < count; ++i) numbers.push_back(fmt::format("{:0{}}", first + i, width));
    }
    return numbers;
  }

  void require_room(std::size_t count, std::size_t times) const {
    if (count > (most_ - names_.size()) / times)
      throw Error(fmt::format("the list has more than the limit of {} names", most_));
  }

  static void append(std::string& name, std::string_view part) {
    if (name.size() + part.size() > kMaxNameLength)
      throw Error(fmt::format("a name is longer than the limit of {} characters", kMaxNameLength));
    name += part;
  }

  std::size_t most_;
  std::vector<std::string> names_;
};

/// A name without its closing digits, which is all that Slurm puts into brackets.
std::string_view stem_of_host(std::string_view name) {
  constexpr std::size_t kMostDigits = 9;
  const std::size_t length = name.find_last_not_of("0123456789") + 1;
  return name.size() - length > kMostDigits ? name : name.substr(0, length);
}

/// "001-003,007". A range pads its numbers to the width of the first.
std::string compress_numbers(const std::vector<std::string_view>& numbers) {
  std::vector<std::string> ranges;
  for (std::size_t first = 0, end = 1; first < numbers.size(); first = end++) {
    const auto start = static_cast<std::size_t>(*parse_integer(numbers[first]));
    while (end < numbers.size() &&
           numbers[end] == fmt::format("{:0{}}", start + end - first, numbers[first].size()))
      ++end;
    ranges.push_back(end == first + 1 ? std::string(numbers[first])
                                      : fmt::format("{}-{}", numbers[first], numbers[end - 1]));
  }
  return join(ranges, ",");
}

}  // namespace

std::string compress_host_list(const std::vector<std::string>& names) {
  std::vector<std::string> patterns;
  for (auto name = names.begin(); name != names.end();) {
    const std::string_view stem = stem_of_host(*name);
    std::vector<std::string_view> numbers;
    for (auto next = name; next != names.end() && *next != stem && stem_of_host(*next) == stem; ++next)
      numbers.push_back(std::string_view(*next).substr(stem.size()));
    patterns.push_back(numbers.size() < 2 ? *name : fmt::format("{}[{}]", stem, compress_numbers(numbers)));
    name += std::max<std::ptrdiff_t>(1, std::ssize(numbers));
  }
  return join(patterns, ",");
}

std::vector<std::string> expand_host_list(std::string_view list, std::size_t most) {
  return HostListParser(most).parse(list);
}

}  // namespace collsim::detail
