// What each rank sends to each other one in an alltoallv.
#pragma once

#include <vector>

#include "core/units.hpp"
#include "core/vocabulary.hpp"

namespace collsim::detail {

inline constexpr int kMaxMatrixRanks = 4096;
inline constexpr Bytes kLargestMatrixEntry = kGiB * 1024;

class TrafficMatrix {
 public:
  explicit TrafficMatrix(int ranks) : ranks_(ranks), bytes_(static_cast<std::size_t>(ranks) * ranks) {}

  [[nodiscard]] int ranks() const { return ranks_; }
  [[nodiscard]] Bytes at(Rank from, Rank to) const { return bytes_[from * ranks_ + to]; }
  Bytes& at(Rank from, Rank to) { return bytes_[from * ranks_ + to]; }
  /// Row after row.
  [[nodiscard]] const std::vector<Bytes>& entries() const { return bytes_; }

 private:
  int ranks_;
  std::vector<Bytes> bytes_;
};

}  // namespace collsim::detail
