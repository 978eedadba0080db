#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "identity.hpp"
#include "nccl/runs.hpp"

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
  /// Of each block, in the tests that vary them.
  int threads = 0;
  /// The GPUs that ran the same test at the same time.
  std::vector<int> alongside;
  std::vector<double> us;
};

/// One collective of one run, by size.
struct NcclCurve {
  NcclRun run;
  std::string collective;
  /// Bytes and microseconds.
  std::vector<std::pair<std::size_t, double>> rows;
};

struct NcclSamples {
  std::string version;
  /// NCCL's XML of the machine.
  std::string topology;
  std::vector<NcclCurve> curves;
};

struct Samples {
  Identity identity;
  std::vector<Series> series;
  NcclSamples nccl;
  /// What could not be measured here, and why.
  std::vector<std::string> skipped;
};

/// If `measure` throws, the series that it added go, and `skipped` says that `what` failed.
void skip_on_failure(const std::string& what, Samples& samples, const std::function<void()>& measure);

std::string to_json(const Samples& samples);

}  // namespace probe
