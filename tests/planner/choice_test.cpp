#include <set>

#include "planner/releases/release.hpp"
#include "planner/settings.hpp"
#include "tests/planner/fixtures.hpp"

using namespace collsim;
using namespace collsim::detail;
using namespace collsim::detail::fixtures;

namespace {

std::string pick(const Plan& plan, Bytes size, Collective collective = Collective::AllReduce) {
  const Choice choice = choose(plan, collective, size);
  return std::string(name_of(choice.algorithm)) + " " + std::string(name_of(choice.protocol));
}

std::string reason_against(const Plan& plan, Algorithm algorithm,
                           Collective collective = Collective::AllReduce) {
  for (const RuledOut& each : ruled_out(plan, collective)) {
    if (each.algorithm == algorithm) return each.reason;
  }
  return "";
}

NetEnd first_network_send(const Plan& plan) {
  return connection(plan, Algorithm::P2P, 0, 0, plan.domains[1].ranks.front()).send;
}

}  // namespace

TEST_CASE("latency decides small sizes and bandwidth large ones") {
  const Plan plan = plan_of({kA100, 4});
  CHECK(pick(plan, Bytes(8)) == "Tree LL");
  CHECK(pick(plan, kMiB * 2) == "Tree LL128");
  CHECK(pick(plan, kGiB * 8) == "Ring Simple");
  // 6.8 at the base, then up and down through 7 NVLink hops and 2 network hops.
  CHECK(choose(plan, Collective::AllReduce, Bytes(8)).nccl_estimate.us() ==
        Approx(6.8 + 2 * (7 * 0.6 + 2 * 5)).margin(0.01));
  const std::vector<Choice> all = candidates(plan, Collective::AllReduce, kMiB);
  CHECK(all.size() == 6);
  CHECK(std::ranges::is_sorted(all, {}, &Choice::nccl_estimate));
}

TEST_CASE("small operations get fewer channels, threads and smaller chunks") {
  const Plan plan = plan_of({kA100, 4});
  CHECK(choose(plan, Collective::AllReduce, kKiB * 8).channels == 2);
  CHECK(choose(plan, Collective::AllGather, Bytes(512)).threads == 96);
  CHECK(choose(plan, Collective::AllReduce, kMiB * 2).chunk == Bytes(17280));
  const Choice large = choose(plan, Collective::AllReduce, kGiB * 8);
  CHECK(large.channels == 16);
  CHECK(large.threads == 544);
  CHECK(large.chunk == kMiB * 2);
  CHECK(choose(plan, Collective::Broadcast, kGiB * 8).chunk == kKiB * 512);
  CHECK(choose(plan_of({kA100, 4, {{"NCCL_BUFFSIZE", "8388608"}}}), Collective::AllReduce, kGiB * 8).chunk ==
        kMiB * 4);
}

TEST_CASE("sends spread over channels as they grow") {
  const Plan node = plan_of({kA100});
  CHECK(pick(node, kKiB, Collective::SendRecv) == "P2P LL");
  CHECK(choose(node, Collective::SendRecv, kKiB).channels == 1);
  CHECK(choose(node, Collective::SendRecv, kGiB).channels == 32);
  CHECK(choose(node, Collective::AllToAll, kMiB * 64).channels == 4);
  CHECK(choose(node, Collective::AllToAll, kMiB * 64).chunk == kKiB * 512);

  const Plan nodes = plan_of({kA100, 2});
  CHECK(pick(nodes, kKiB, Collective::SendRecv) == "P2P Simple");
  CHECK(choose(nodes, Collective::SendRecv, kKiB).chunk == kKiB * 32);
  CHECK(choose(nodes, Collective::SendRecv, kGiB).chunk == kKiB * 128);
  CHECK(choose(nodes, Collective::SendRecv, kGiB).channels == 2);
}

TEST_CASE("NVLS needs Hopper, enough GPUs and a reduction that the switch has") {
  CHECK(pick(plan_of({kH100}), kGiB) == "NVLS Simple");
  CHECK(pick(plan_of({kH100, 2}), kGiB) == "NVLSTree Simple");
  CHECK(pick(plan_of({kH100, 1, {{"NCCL_NVLS_ENABLE", "0"}}}), kGiB) == "Ring Simple");
  CHECK_THAT(reason_against(plan_of({kA100}), Algorithm::NVLS), ContainsSubstring("Hopper"));
  CHECK_THAT(reason_against(plan_over({kH100}, {{0, 0}, {0, 1}}), Algorithm::NVLS),
             ContainsSubstring("3 GPUs"));
  CHECK_THAT(reason_against(plan_of({kH100, 1, {}, R"("job": {"reduction": "prod"})"}), Algorithm::NVLS),
             ContainsSubstring("prod"));
  CHECK(choose(plan_of({kH100}), Collective::AllReduce, kGiB, {"int8", Bytes(1)}).algorithm ==
        Algorithm::Ring);
}

TEST_CASE("SHARP needs the switches, the variable and two nodes") {
  const std::map<std::string, std::string> enabled = {{"NCCL_COLLNET_ENABLE", "1"}};
  CHECK(pick(plan_of({kA100, 16, enabled, kSharpFabric}), kGiB).starts_with("CollNet"));
  CHECK(reason_against(plan_of({kA100, 2, {}, kSharpFabric}), Algorithm::CollNetDirect) ==
        "NCCL_COLLNET_ENABLE is not 1");
  for (const auto& [system, cause] : std::vector<std::pair<System, std::string>>{
           {{kA100, 2, enabled}, "fabric.sharp"},
           {{kA100, 1, enabled, kSharpFabric}, "two nodes"},
           {{kA100, 2, enabled, R"("fabric": {"kind": "roce"})"}, "InfiniBand"}}) {
    const Plan plan = plan_of(system);
    CHECK_THAT(reason_against(plan, Algorithm::CollNetChain), ContainsSubstring(cause));
    CHECK(mentions(plan.notes.warnings, cause));
  }
}

TEST_CASE("PAT gathers over one GPU per node") {
  const System system{kH100, 64, {}, R"("job": {"devices": [0]})"};
  CHECK(pick(plan_of(system), kMiB, Collective::AllGather) == "PAT Simple");
  CHECK_THAT(reason_against(plan_of({kH100, 2}), Algorithm::PAT, Collective::AllGather),
             ContainsSubstring("one GPU"));
}

TEST_CASE("NCCL_ALGO and NCCL_PROTO take lists, exclusions and collectives") {
  const auto with = [](const char* name, const char* value) { return plan_of({kPcie, 2, {{name, value}}}); };
  CHECK(pick(with("NCCL_ALGO", "rInG"), Bytes(8)) == "Ring LL");
  CHECK(pick(with("NCCL_ALGO", "^ring"), kGiB) == "Tree Simple");
  const Plan mixed = with("NCCL_ALGO", "ring,nvls;allreduce:tree");
  CHECK(pick(mixed, kGiB) == "Tree Simple");
  CHECK(pick(mixed, kGiB, Collective::AllGather) == "Ring Simple");
  // Naming LL128 turns it on where NCCL would not trust it.
  CHECK(choose(with("NCCL_PROTO", "^LL,simple"), Collective::AllReduce, kMiB).protocol == Protocol::LL128);
  CHECK_THROWS_WITH(pick(with("NCCL_ALGO", "Tree"), kGiB, Collective::AllGather),
                    ContainsSubstring("no algorithm for all_gather") && ContainsSubstring("NCCL_ALGO=Tree"));
  CHECK_THROWS_WITH(with("NCCL_ALGO", "Rng"), ContainsSubstring("NCCL_ALGO") && ContainsSubstring("Ring"));
  CHECK_THROWS_WITH(with("NCCL_PROTO", "allreduce:LL;Simple"), ContainsSubstring("needs a collective"));
  CHECK(pick(plan_of({kPcie, 2, {{"NCCL_ALGO", "Tree"}}, "", 21}), kGiB, Collective::AllGather) ==
        "Ring Simple");
}

TEST_CASE("variables bound the channels") {
  CHECK(plan_of({kA100, 1, {{"NCCL_MAX_NCHANNELS", "4"}}}).coll_channels == 4);
  CHECK(plan_of({kA100, 1, {{"NCCL_MIN_CTAS", "40"}}}).coll_channels == 40);
  CHECK(plan_of({kA100, 1, {{"NCCL_MIN_NCHANNELS", "99"}}, "", 21}).coll_channels == 32);
  CHECK(plan_of({kH100, 1, {{"NCCL_MAX_NCHANNELS", "4"}}}).coll_channels == 16);
  CHECK(plan_of({kH100, 1, {{"NCCL_MAX_CTAS", "4"}}}).coll_channels == 4);
  CHECK_THROWS_WITH(plan_of({kA100, 1, {{"NCCL_MAX_NCHANNELS", "many"}}}), ContainsSubstring("whole number"));
}

TEST_CASE("variables choose the transports") {
  const auto between_first_two = [](const System& system) {
    return connection(plan_of(system), Algorithm::P2P, 0, 0, 1).transport;
  };
  const char* const two = R"("job": {"devices": [0, 1]})";
  const std::pair<std::string, std::string> local("NCCL_NET_DISABLE_INTRA", "1");
  CHECK(between_first_two({kPcie, 1, {{"NCCL_P2P_LEVEL", "1"}}, two}) == Connection::Transport::Pcie);
  CHECK(between_first_two({kPcie, 1, {{"NCCL_P2P_LEVEL", "NVL"}, local}, two}) ==
        Connection::Transport::SharedMemory);
  CHECK(between_first_two({kPcie, 1, {{"NCCL_P2P_DISABLE", "1"}, {"NCCL_SHM_DISABLE", "1"}}, two}) ==
        Connection::Transport::Network);

  CHECK(first_network_send(plan_of({kH100, 2})).gdr);
  CHECK_FALSE(first_network_send(plan_of({kH100, 2, {{"NCCL_NET_GDR_LEVEL", "LOC"}}})).gdr);
  const Plan tcp = plan_of({kH100, 2, {{"NCCL_IB_DISABLE", "1"}}});
  CHECK(tcp.sockets);
  CHECK_FALSE(first_network_send(tcp).gdr);
  CHECK(plan_of({kH100, 2, {{"NCCL_IB_QPS_PER_CONNECTION", "4"}}}).queue_pairs == 4);
}

TEST_CASE("NCCL_IB_HCA selects NICs") {
  const auto with = [](const char* value) { return plan_of({kH100, 2, {{"NCCL_IB_HCA", value}}}); };
  CHECK(with("mlx5").net_devices.size() == 8);
  CHECK(with("=mlx5_0:1,mlx5_4:1").net_devices.size() == 2);
  CHECK(with("^=mlx5_1").net_devices.size() == 7);
  const Plan none = with("=mlx5");
  CHECK(none.sockets);
  CHECK(mentions(none.notes.warnings, "selects none"));
}

TEST_CASE("only variables that could matter and are not modelled get a warning") {
  const Plan plan = plan_of(
      {kPcie,
       1,
       {{"NCCL_DEBUG", "INFO"}, {"NCCL_CROSS_NIC", "1"}, {"NCCL_IB_TC", "96"}, {"NCCL_P2P_LEVEL", "sys"}}});
  CHECK(plan.notes.warnings.size() == 2);
  CHECK(mentions(plan.notes.warnings, "NCCL_IB_TC is not modelled"));
  CHECK(mentions(plan.notes.warnings, "write SYS"));
}

TEST_CASE("a variable that only the readers apply gets a warning if it reaches the planner") {
  for (const std::string name : {"CUDA_VISIBLE_DEVICES", "NCCL_TOPO_FILE"}) {
    Notes notes;
    read_settings(Job{.env = {{name, "0"}}}, NodeSpec(), FabricSpec(), notes);
    CHECK(mentions(notes.warnings, name + " is not modelled"));
  }
}

TEST_CASE("every version has a stand-in that plans every system") {
  CHECK(stand_in_for({2, 5}).version.minor == 8);
  CHECK(stand_in_for({2, 13}).version.minor == 12);
  CHECK(mentions(plan_of({kPcie, 1, {}, "", 40}).notes.assumptions, "NCCL 2.40 is modelled as 2.32"));
  CHECK(ring_gbytes(plan_of({kA100, 1, {}, "", 12})) == 12 * 22);
  for (const Release& release : modelled_releases()) {
    for (const char* node : {kH100, kPcie, kTray}) {
      const Plan plan =
          plan_of({node, 2, {{"NCCL_COLLNET_ENABLE", "1"}}, kSharpFabric, release.version.minor});
      for (std::size_t collective = 0; collective < kCollectiveNames.size(); ++collective) {
        for (const Bytes size : {Bytes(0), Bytes(4), kMiB + Bytes(4), kGiB * 64}) {
          const auto choices = candidates(plan, static_cast<Collective>(collective), size);
          CHECK(!choices.empty());
          CHECK(std::ranges::all_of(choices, [&](const Choice& choice) {
            return choice.channels >= 1 &&
                   choice.channels <= std::max({plan.coll_channels, plan.nvls_channels, plan.p2p_channels}) &&
                   choice.chunk > Bytes(0) && std::isfinite(choice.nccl_estimate.us());
          }));
        }
      }
    }
  }
}

TEST_CASE("a single rank plans") {
  const Plan plan = plan_over({kH100, 1, {{"NCCL_ALGO", "Tree"}}}, {{0, 3}});
  CHECK(pick(plan, kMiB) == "Ring Simple");
  CHECK(ring_order(plan, 0) == std::vector{0});
}

TEST_CASE("runtime rules go by the job's version, not by its stand-in") {
  CHECK_FALSE(runtime_rules({2, 13}).fetches_work_per_block);
  CHECK_FALSE(runtime_rules({2, 21}).work_in_kernel_arguments);
  CHECK(runtime_rules({2, 22}).work_in_kernel_arguments);
  CHECK(runtime_rules({2, 22}).skips_buffers_in_process);
  CHECK_FALSE(runtime_rules({2, 23}).skips_buffers_in_process);
}

TEST_CASE("every spelling of 1 requests SHARP, whether or not the fabric has it") {
  for (const std::string value : {"1", " 1", "0x1", "0", ""}) {
    const System system{kH100, 2, {{"NCCL_COLLNET_ENABLE", value}}};
    CHECK(plan_of(system).sharp_requested == value.ends_with('1'));
    CHECK(requests_sharp(system.scenario().job) == value.ends_with('1'));
  }
}

TEST_CASE("each head reaches SHARP through a NIC of its own") {
  const Plan plan = plan_of({kH100, 2, {{"NCCL_COLLNET_ENABLE", "1"}}, kSharpFabric});
  for (const Algorithm algorithm : {Algorithm::CollNetChain, Algorithm::CollNetDirect, Algorithm::NVLS}) {
    std::set<std::pair<int, int>> nics;
    const auto add = [&](int channel, Rank head) {
      const NetEnd end = sharp_end(plan, algorithm, channel, head);
      nics.emplace(end.node, end.device);
    };
    for (const int domain : {0, 1}) {
      if (algorithm == Algorithm::CollNetChain) {
        for (int channel = 0; channel < plan.coll_channels; ++channel)
          add(channel, collnet_chain(plan, channel, domain).front());
      } else {
        for (const Rank head : heads(plan, algorithm, domain)) add(0, head);
      }
    }
    CHECK(nics.size() == 2 * plan.net_devices.size());
  }
}
