#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "identity.hpp"

namespace probe {

/// Repeated timings of one operation.
struct Series {
  std::string test;
  /// What the bytes crossed: "host", "self" (one GPU's own memory), or a result of `link_between`.
  std::string link;
  int gpu = 0;
  /// The other GPU, or -1.
  int peer = -1;
  std::size_t bytes = 0;
  int blocks = 0;
  /// The GPUs that ran the same test at the same time.
  std::vector<int> alongside;
  std::vector<double> us;
};

struct Samples {
  Identity identity;
  std::vector<Series> series;
  /// What could not be measured here, and why.
  std::vector<std::string> skipped;
};

std::string to_json(const Samples& samples);

}  // namespace probe
