#include "report/commands/token_table.hpp"

#include <fmt/format.h>

#include "report/commands/row_json.hpp"
#include "report/formats/text.hpp"
#include "spec/experts.hpp"

namespace collsim::detail {

std::string token_table(const Scenario& scenario, const SimulationResult& result) {
  const Experts& experts = experts_of(scenario.job);
  const Table table = TableBuilder(result.rows)
                          .add(Heading::right("tokens"), &Row::tokens)
                          .add(Heading::right("time (us)", "{:.1f}"), &Row::time)
                          .add(Heading::right("80% interval", "{:.0f}"),
                               [](const Row& row) { return time_range(row.interval); })
                          .add(Heading::right("busbw (GB/s)", "{:.1f}"), &Row::busbw)
                          .finish();
  return fmt::format(
             "# Simulated by collsim, not measured: {} on {} ranks, {} x {} {}\n"
             "# {} mode; each token goes to {} of {} experts, in {} bytes\n",
             name_of(result.collective), result.ranks, scenario.nodes, scenario.job.devices.size(),
             printable(scenario.node.gpu.name), mode_name(experts), experts.top_k, experts.count,
             token_payload(experts, result.collective).count()) +
         assumption_lines(result.notes, "# ") + aligned_text(table, "  ");
}

}  // namespace collsim::detail
