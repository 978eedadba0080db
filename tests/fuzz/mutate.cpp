// Stands in for libFuzzer, so that any compiler and build can run a target: mutate NAME INPUTS SEED...
// It feeds the seeds, then so many mutations of them, the same on every run.
#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <iterator>
#include <random>
#include <string>
#include <vector>

#include "tests/fuzz/targets.hpp"

namespace {

namespace fs = std::filesystem;

/// Ends the pass early in a slow build.
constexpr std::chrono::seconds kLongestPass{5};
constexpr auto kAwkwardNumbers =
    std::to_array<const char*>({"0", "1", "-1", "17", "1024", "2147483647", "4294967296",
                                "9223372036854775807", "1e308", "1e-320", "nan", ""});

class Mutator {
 public:
  explicit Mutator(const std::vector<std::string>& seeds) : seeds_(seeds) {}

  std::string next() {
    std::string text = seeds_[below(seeds_.size())];
    for (std::size_t changes = 1 + below(4); changes > 0; --changes) change(text);
    return text;
  }

 private:
  std::size_t below(std::size_t end) { return random_() % end; }

  /// The start and length of a line or word.
  std::pair<std::size_t, std::size_t> piece(const std::string& text, const char* separators) {
    const std::size_t start = text.find_last_of(separators, below(text.size() + 1)) + 1;
    return {start, std::min(text.find_first_of(separators, start), text.size()) - start};
  }

  void change(std::string& text) {
    const char* separators = below(2) == 0 ? "\n" : " \t\n\",:";
    const auto [start, length] = piece(text, separators);
    const std::string& donor = seeds_[below(seeds_.size())];
    const auto [donor_start, donor_length] = piece(donor, separators);
    const std::size_t at = below(text.size() + 1);
    switch (below(8)) {
      case 0: text.resize(at); break;
      case 1: text.replace(at, below(2), 1, static_cast<char>(below(256))); break;
      case 2: text.erase(at, 1); break;
      case 3: text.erase(start, length + 1); break;
      case 4: text.insert(start, text.substr(start, length + 1)); break;
      case 5: text.replace(start, length, donor, donor_start, donor_length); break;
      default: replace_number(text, at);
    }
  }

  void replace_number(std::string& text, std::size_t from) {
    const std::size_t start = std::min(text.find_first_of("0123456789", from), text.size());
    text.replace(start, text.find_first_not_of("0123456789", start) - start,
                 kAwkwardNumbers.at(below(kAwkwardNumbers.size())));
  }

  const std::vector<std::string>& seeds_;
  // NOLINTNEXTLINE(cert-msc32-c,cert-msc51-cpp): a failure must repeat
  std::mt19937_64 random_{1};
};

std::vector<std::string> read_seeds(const std::vector<fs::path>& paths) {
  std::vector<fs::path> files;
  for (const fs::path& path : paths) {
    if (fs::is_directory(path)) {
      files.insert(files.end(), fs::recursive_directory_iterator(path), {});
    } else {
      files.push_back(fs::canonical(path));
    }
  }
  std::ranges::sort(files);
  std::vector<std::string> seeds;
  for (const fs::path& file : files) {
    if (!fs::is_regular_file(file)) continue;
    std::ifstream stream(file, std::ios::binary);
    seeds.emplace_back(std::istreambuf_iterator<char>(stream), std::istreambuf_iterator<char>());
  }
  return seeds;
}

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): that is a finding, and ends the pass
int main(int argc, char** argv) {
  const auto seeds = read_seeds({argv + std::min(argc, 3), argv + argc});
  const auto targets = fuzz_targets();
  if (seeds.empty() || !targets.contains(argv[1])) {
    std::cerr << "Usage: " << argv[0] << " NAME INPUTS SEED...\n";
    return 2;
  }
  const std::size_t inputs = seeds.size() + std::stoul(argv[2]);
  const std::string kept = std::string(argv[0]) + '.' + argv[1] + ".input";
  std::cerr << "If this fails, the input is in " << kept << '\n';
  const auto end = std::chrono::steady_clock::now() + kLongestPass;
  Mutator mutator(seeds);
  // It stays open, since a file system may write a file to disk each time that it is replaced.
  std::ofstream file(kept, std::ios::binary);
  std::size_t done = 0;
  for (; done < inputs && std::chrono::steady_clock::now() < end; ++done) {
    const std::string text = done < seeds.size() ? seeds[done] : mutator.next();
    file.seekp(0) << text << std::flush;
    fs::resize_file(kept, text.size());
    // Without a terminator, so that AddressSanitizer sees a read past the end.
    const std::vector<std::uint8_t> bytes(text.begin(), text.end());
    targets.at(argv[1])(bytes.data(), bytes.size());
  }
  fs::remove(kept);
  std::cerr << done << " inputs passed\n";
}
