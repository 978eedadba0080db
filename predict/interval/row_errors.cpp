#include "predict/interval/row_errors.hpp"

#include <algorithm>
#include <cmath>

#include "planner/registration.hpp"
#include "predict/experts/coverage.hpp"
#include "predict/interval/error_model.hpp"
#include "spec/names.hpp"

namespace collsim::detail {
namespace {

constexpr double kNegligibleShare = 1e-3;
/// A tree with this many levels more than that of two nodes counts as deep in full.
constexpr double kDeepTreeLevels = 4;

ByErrorSource<double> error_shares(const Plan& plan, Collective collective, const Row& row,
                                   const BusyTimes& busy) {
  using enum ErrorSource;
  ByErrorSource<double> shares{};
  std::ranges::transform(busy, shares.begin(), [&](Duration time) { return std::min(1.0, time / row.time); });
  const double moving = std::ranges::max(shares);
  const auto domains = static_cast<double>(plan.domains.size());
  shares.of(domains > 1 ? NetworkLatency : NodeLatency) = 1 - moving;
  // Between latency and the plateau, the time also depends on how well the pipeline fills.
  shares.of(Ramp) = 4 * moving * (1 - moving);
  // The other protocols' latency is that of steps in a pipeline too.
  if (row.choice.protocol != Protocol::LL) shares.of(Ramp) = std::max(shares.of(Ramp), 1 - moving);
  if (domains == 1) {
    // Hops over PCIe also depend on the board and its BIOS.
    if (std::max(busy.of(Pcie), busy.of(Cpu)) > Duration()) shares.of(PcieLatency) = 1 - moving;
    return shares;
  }

  if (row.sharp) shares.of(Sharp) = 1;
  if (is_point_to_point(collective) && collective != Collective::SendRecv && !moves_tokens(collective))
    shares.of(Fanout) = 1;
  const Tuning tuning = traits_of(row.choice.algorithm).tuning;
  if (tuning == Tuning::Tree || tuning == Tuning::NvlsTree)
    shares.of(DeepTree) = moving * std::min(1.0, std::log2(domains / 2) / kDeepTreeLevels);
  return shares;
}

std::string hardware_of(ErrorSource source, const PlannedSystem& system, Collective collective) {
  using enum ErrorSource;
  switch (source) {
    case Cpu:
    case PcieLatency:
    case NicOnCpu: return system.scenario.node.cpu.guessed ? "unknown" : system.scenario.node.cpu.family;
    case Network:
    case NetworkLatency:
    case Fanout:
    case DeepTree: return fabric_kind_names().at(static_cast<std::size_t>(system.cluster_links.network()));
    case Sharp: return std::string(name_of(collective));
    default: return system.scenario.node.gpu.family;
  }
}

bool uses_registered_buffers(const Plan& plan, Collective collective, const Choice& choice) {
  if (moves_tokens(collective)) return false;
  return traits_of(choice.algorithm).serves == Serves::Windows ||
         direct_buffers(plan, collective, choice.algorithm, choice.protocol) != DirectBuffers();
}

}  // namespace

void add_busy_times(BusyTimes& busy, const PathCosts& costs, double bytes) {
  for (std::size_t source = 0; source < costs.size(); ++source)
    busy[source] += Duration::from_us(costs[source] * bytes);
}

std::vector<ErrorTerm> row_errors(const PlannedSystem& system, const Plan& plan, Collective collective,
                                  const Row& row, const BusyTimes& busy) {
  const ByErrorSource<double> shares = error_shares(plan, collective, row, busy);
  const std::string_view mark = uses_registered_buffers(plan, collective, row.choice) ? kRegisteredMark : "";
  std::vector<ErrorTerm> errors;
  for (std::size_t index = 0; index < shares.size(); ++index) {
    if (shares[index] < kNegligibleShare) continue;
    const auto source = static_cast<ErrorSource>(index);
    errors.push_back(make_error_term(system.options.parameters, source,
                                     hardware_of(source, system, collective).append(mark), shares[index]));
  }
  if (moves_tokens(collective)) errors.push_back(expert_error_term(system, plan));
  return errors;
}

}  // namespace collsim::detail
