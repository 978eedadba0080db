// Chakra's converter leaves out the waits between PyTorch's streams, but it keeps each node's tensors. A
// kernel that uses a call's tensor must have waited for that call.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "input/workloads/traces/chakra/messages.hpp"

namespace collsim::detail {

class TensorsInFlight {
 public:
  void add(const ChakraMessage& call, int node);
  /// The nodes of the calls whose tensors this kernel is the first to use.
  std::vector<int> claim(const ChakraMessage& kernel);

 private:
  /// In bytes of a storage.
  struct Extent {
    double begin = 0;
    double end = 0;
    int node = 0;
  };

  static std::vector<std::pair<std::int64_t, Extent>> tensors_of(const ChakraMessage& message);

  std::map<std::int64_t, std::vector<Extent>> by_storage_;
};

}  // namespace collsim::detail
