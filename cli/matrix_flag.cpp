#include "cli/matrix_flag.hpp"

#include "core/error.hpp"
#include "input/matrix/reader.hpp"

namespace collsim::detail::cli {

void MatrixFlag::declare(Flags& flags) {
  flags.option("--matrix", "FILE",
               "An alltoallv: CSV or .npy with the bytes from rank i to rank j in row i, column j",
               [this](const std::string& source) { source_ = source; });
}

void MatrixFlag::refuse_beside(std::string_view flag, bool is_given) const {
  if (given() && is_given)
    throw Error(std::string(flag), "it does not apply to a --matrix; leave one of the two out");
}

MatrixResult MatrixFlag::run(const SystemFlags& system, const EngineFlags& engine, bool explained) const {
  for (const Override& change : system.overrides())
    refuse_beside(change.origin, change.pointer == "/job/collective");
  refuse_beside("--size, -b and -e",
                system.nccl_tests().has("minbytes") || system.nccl_tests().has("maxbytes"));
  for (const std::string name : {"stepbytes", "stepfactor", "datatype", "op", "root"})
    refuse_beside("--" + name, system.nccl_tests().has(name));
  Scenario scenario = system.load();
  const Options options = engine.options(scenario.notes);
  const TrafficMatrix matrix =
      load_matrix(source_.value_or(""), {scenario.nodes, scenario.job.ranks_per_node()}, scenario.notes);
  return simulate_matrix(scenario, matrix, options, explained);
}

}  // namespace collsim::detail::cli
