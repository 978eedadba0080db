#include "input/scenario/load.hpp"
#include "models/infiniband/nic.hpp"
#include "models/infiniband/sharp.hpp"
#include "tests/support/catch.hpp"

using namespace collsim;
using namespace collsim::detail;

TEST_CASE("regression: ports and SHARP deliver what NCCL's maintainers say they do") {
  const Parameters parameters;
  const NicModel nic(parameters, FabricSpec::Kind::InfiniBand);
  CHECK(nic.payload_rate(Bandwidth::from_gbits(400)).gbytes() == Approx(48).epsilon(0.05));
  CHECK(sharp_rate(parameters, Bandwidth::from_gbits(200), 1).gbytes() == Approx(20).epsilon(0.1));
}

TEST_CASE("communicators take a leaf's aggregation trees until none is left") {
  const Scenario scenario =
      parse_scenario(R"({"node": {"preset": "dgx-a100"}, "nodes": 2, "fabric": {"sharp": true},
                                               "job": {"env": {"NCCL_COLLNET_ENABLE": 1}}})");
  const Cluster cluster = build_cluster(scenario);
  std::vector<GpuRef> ranks(16);
  for (int rank = 0; rank < 16; ++rank) ranks[rank] = {rank / 8, rank % 8};
  const Plan plan = make_plan(cluster, scenario.job, ranks);
  const auto fabric = make_fabric(cluster);
  SharpReservations reservations(*fabric, 2);
  CHECK(reservations.try_reserve(plan));
  CHECK(reservations.try_reserve(plan));
  CHECK_FALSE(reservations.try_reserve(plan));
}
