// Which nodes of a Chakra trace's ranks make one call together.
#pragma once

#include <string>
#include <vector>

#include "core/notes.hpp"
#include "spec/chakra.hpp"

namespace collsim::detail {

struct NodeRef {
  /// Indices into the trace's ranks, and that rank's nodes.
  int rank = 0;
  int node = 0;
};

/// A process group, or the way from one rank to another.
struct ChakraCommunicator {
  std::string name;
  /// Rising, or else the sender and the receiver.
  std::vector<Rank> ranks;
  bool is_pair = false;
};

struct Meeting {
  /// An index into Meetings::communicators.
  int communicator = 0;
  Collective collective = Collective::AllReduce;
  /// As in nccl-tests' size column.
  Bytes size;
  /// In the order of their ranks.
  std::vector<NodeRef> nodes;
};

struct Meetings {
  std::vector<ChakraCommunicator> communicators;
  /// A call that cannot be timed is in none.
  std::vector<Meeting> all;
};

/// Calls of one group, type and size meet in their order, and so do the sends and receives of one pair, tag
/// and size. Throws Error, naming the node, for one that finds no match.
Meetings find_meetings(const ChakraTrace& trace, int ranks, Notes& notes);

}  // namespace collsim::detail
