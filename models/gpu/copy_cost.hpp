// The time that a group of threads needs for a copy. docs/models.md has the equations.
#pragma once

#include "algorithms/schedule.hpp"
#include "core/parameter_table.hpp"
#include "models/link_list.hpp"

namespace collsim::detail {

void declare_copy_parameters(ParameterTable& table);

/// Bytes on the wire per byte of payload: LL's and LL128's flags.
double wire_factor(Protocol protocol);
/// From a load of the L2 cache until its data is there: the unit of a thread's waits.
Duration round_trip(const Parameters& parameters, const GpuPart& gpu);

/// Times are for a MiB of payload.
class CopyCost {
 public:
  /// Of words that are in the cache.
  CopyCost(const Parameters& parameters, const GpuPart& gpu, Protocol protocol);
  /// Of an operation's data, in one of a rank's `blocks`.
  CopyCost(const Parameters& parameters, const GpuPart& gpu, const Shape& shape, int blocks);

  /// For how long it occupies the SM, which all threads of a block share.
  [[nodiscard]] Duration issuing(const Copy& copy, const Segment& way) const;
  /// The same together with the threads' waiting for their accesses.
  [[nodiscard]] Duration total(const Copy& copy, int threads, const Segment& way,
                               Duration load_latency = {}) const;
  /// Bytes that it loads and stores, per byte of payload.
  [[nodiscard]] double traffic(const Copy& copy) const;

 private:
  [[nodiscard]] Duration to_peers(double sends) const;

  const Parameters& parameters_;
  std::string family_;
  Protocol protocol_;
  /// The sender fills a buffer in its own memory, and stores nothing over NVLink.
  bool peer_reads_;
  Duration per_store_;
  Duration per_load_;
  /// Stores to the user's buffer, in plain stores.
  double output_cost_ = 1;
  /// Adding a MiB that was received, where that takes longer than loading it.
  Duration per_sum_;
  Duration round_trip_;
  double input_share_;
  double store_share_;
  /// What missing the cache adds to a load of the user's data, and to one from a connection.
  Duration input_miss_;
  Duration receive_miss_;
  Bytes per_thread_;
};

}  // namespace collsim::detail
