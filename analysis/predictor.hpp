// Times many variants of a scenario, each once.
#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "predict/simulator.hpp"

namespace collsim::detail {

/// For the variants that survive screening with the fast engine. A replay or SimGrid run that the user asked
/// for may take hours, so it is not repeated for each of them.
inline Engine confirming_engine(const Options& options) {
  return options.engine == Engine::Fast ? Engine::Fast : Engine::Auto;
}

/// For a simulation on the side: on one thread, and without progress of its own.
inline Options side_options(const Options& options, Engine engine = Engine::Fast) {
  return {.engine = engine, .parameters = options.parameters, .search_cache = options.search_cache};
}

/// A scenario and a variant of it, timed by one engine, so that the engines' difference is not taken for
/// theirs.
struct RowPair {
  Row before;
  Row after;
};

/// Safe to share between threads.
class Predictor {
 public:
  explicit Predictor(Options options);

  /// Equal for scenarios that differ at most in their sizes and notes.
  static std::string identity(const Scenario& scenario);

  [[nodiscard]] const Options& options() const { return options_; }
  /// Planned on first use, with the options as given.
  [[nodiscard]] Simulator simulator(const Scenario& scenario);
  /// The same with the fast engine, on one thread.
  [[nodiscard]] Simulator screening_simulator(const Scenario& scenario);
  /// The job's collective, on one thread. Empty if NCCL could not run this variant at all.
  [[nodiscard]] std::vector<Row> try_sweep(const Scenario& scenario, const std::vector<Bytes>& sizes,
                                           Engine engine);
  [[nodiscard]] std::optional<Row> try_run(const Scenario& scenario, Bytes size, Engine engine);
  /// Where `auto` would replay only one of the two, the fast engine times both.
  [[nodiscard]] std::optional<RowPair> try_both(const Scenario& before, const Scenario& after, Bytes size,
                                                Engine engine);

 private:
  struct Variant;
  Variant& variant(const Scenario& scenario);

  Options options_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Variant>> variants_;
};

}  // namespace collsim::detail
