#include "predict/system.hpp"

namespace collsim::detail {

System::System(const Scenario& scenario, Parameters parameters)
    : wiring_(std::make_shared<Wiring>(Wiring{scenario, build_cluster(scenario)})),
      parameters_(std::move(parameters)) {}

System::System(const System& other, Parameters parameters)
    : wiring_(other.wiring_), parameters_(std::move(parameters)) {}

const ClusterLinks& System::links(FabricSpec::Kind network) const {
  const std::scoped_lock lock(mutex_);
  return links_.try_emplace(network, cluster(), parameters_, network).first->second;
}

}  // namespace collsim::detail
