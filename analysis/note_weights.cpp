#include "analysis/note_weights.hpp"

#include <algorithm>

#include "core/error_sources.hpp"

namespace collsim::detail {

void set_aside_idle_paths(std::span<const ErrorTerm> errors, Notes& notes) {
  // A link that is this busy would hold the run back if it had half the rate.
  constexpr double kBusy = 0.45;
  const auto unless_busy = [&](std::initializer_list<ErrorSource> sources, double share,
                               std::initializer_list<std::string_view> codes) {
    const auto rests_on = [&](const ErrorTerm& term) {
      return term.share >= share &&
             std::ranges::count(sources, static_cast<ErrorSource>(source_of_path(term.path))) > 0;
    };
    if (errors.empty() || std::ranges::any_of(errors, rests_on)) return;
    for (const std::string_view code : codes) notes.set_aside(code);
  };
  using enum ErrorSource;
  unless_busy({Cpu, NicOnCpu}, kBusy,
              {"cpu-model", "numa-layout", "numa-by-affinity", "nic-domains", "gpu-uplink"});
  unless_busy({Pcie, Cpu, NicOnCpu}, kBusy,
              {"pcie-links", "pcie-switches", "slow-pcie-links", "switch-links-not-modelled"});
  unless_busy({Network, NetworkLatency}, 0, {"nic-speed", "nic-places", "storage-nics", "fabric-kind"});
}

}  // namespace collsim::detail
