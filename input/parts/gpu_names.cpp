#include "input/parts/gpu_names.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "core/embedded.hpp"
#include "core/error.hpp"
#include "core/text.hpp"

namespace collsim::detail {
namespace {

/// In lower case, cut at everything but letters and digits. `nvidia-smi -L` adds a UUID in brackets, and a
/// MIG instance its own size; both are left out.
std::vector<std::string> product_words(std::string_view name) {
  std::string text = to_lower(name.substr(0, name.find("(UUID")));
  std::ranges::replace_if(
      text, [](unsigned char letter) { return std::isalnum(letter) == 0; }, ' ');
  const auto all = words(text);
  return {all.begin(), std::ranges::find(all, "mig")};
}

}  // namespace

JsonValue part_data(const std::string& file, std::string_view key) {
  static const auto documents = [] {
    std::map<std::string_view, JsonValue> parsed;
    for (const auto& [path, text] : embedded_files()) {
      if (path.starts_with("parts/")) parsed.emplace(path, JsonValue::parse(text, std::string(path)));
    }
    return parsed;
  }();
  return documents.at(fmt::format("parts/{}.json", file)).at(key);
}

std::optional<JsonValue> stand_in_for_product(std::string_view name) {
  static const auto entries = part_data("gpu-names", "stand_ins").items();
  // Parts are spelt in lower case and without spaces; products never are.
  if (to_lower(name) == name && name.find(' ') == std::string_view::npos) return std::nullopt;
  const std::vector<std::string> given = product_words(name);
  const auto begins_a_word = [&](std::string_view start) {
    return std::ranges::any_of(given, [&](const std::string& word) { return word.starts_with(start); });
  };
  for (const JsonValue& entry : entries) {
    const std::string wanted = entry.at("words").as_string();
    if (std::ranges::all_of(words(wanted), begins_a_word)) return entry;
  }
  return std::nullopt;
}

bool abbreviates(std::string_view typed, std::string_view name) {
  const std::vector<std::string> starts = product_words(typed);
  const std::vector<std::string> known = product_words(name);
  const auto is_digit = [](unsigned char letter) { return std::isdigit(letter) != 0; };
  return !starts.empty() && std::ranges::all_of(starts, [&](const std::string& start) {
    return std::ranges::any_of(known, [&](const std::string& word) {
      return word.starts_with(start) && !(is_digit(start.back()) && is_digit(word[start.size()]));
    });
  });
}

std::optional<Bytes> memory_in_product(std::string_view name) {
  for (const std::string& word : product_words(name)) {
    const auto gib = word.ends_with("gb") ? parse_integer(word.substr(0, word.size() - 2)) : std::nullopt;
    if (gib >= 3 && gib <= 4096) return kGiB * *gib;
  }
  return std::nullopt;
}

std::string amd_refusal(std::string_view what) {
  return fmt::format("{}; collsim models NCCL on NVIDIA's GPUs, not RCCL on AMD's", what);
}

void refuse_amd_gpu(std::string_view name) {
  const auto is_amds = [](const std::string& word) {
    const bool numbered_mi = word.starts_with("mi") && word.find_first_of("0123456789") == 2;
    return numbered_mi || word == "amd" || word == "instinct" || word == "radeon" || word.starts_with("gfx");
  };
  if (std::ranges::any_of(product_words(name), is_amds))
    throw Error(amd_refusal(quote(name) + " is an AMD GPU"));
}

}  // namespace collsim::detail
