// Which variants a study makes, and how it ranks them. Nothing here is simulated.
#include <cmath>
#include <map>

#include "analysis/study/ranking.hpp"
#include "analysis/study/variants.hpp"
#include "predict/interval/gain.hpp"
#include "tests/support/catch.hpp"

using namespace collsim;
using namespace collsim::detail;

namespace {

/// Four GPUs, each on a switch with a slot, two switches to a socket.
Study four_slot_study(const std::vector<Override>& changes = {}) {
  const char* text = R"({
    "base": {"nodes": 2, "node": {"gpu": "a100-pcie-80gb", "cpu": "amd-rome", "pcie": "gen4x16", "sockets": [
      [{"switch": ["gpu0", {"slot": "s0"}]}, {"switch": ["gpu1", {"slot": "s1"}]}],
      [{"switch": ["gpu2", {"slot": "s2"}]}, {"switch": ["gpu3", {"slot": "s3"}]}]]}},
    "vary": {"nics": {"place": {"speed": "200Gb/s", "cost": 10}, "count": 2}},
    "measure": {"ar": {"collective": "all_reduce"}}})";
  return read_study(JsonValue::parse(text, "study", changes), ".");
}

using PlacementSizes = std::map<std::string, int>;

/// The first setting of each variant, and the placements that it stands for.
PlacementSizes placement_classes(const std::vector<Override>& changes = {}) {
  PlacementSizes classes;
  for (const StudyRow& row : study_variants(four_slot_study(changes), 1).rows)
    classes[row.settings.at(0).text] += row.placements;
  return classes;
}

Override slots_on_one_socket(int count, bool distinct) {
  std::string items = R"(["gpu0")";
  for (int slot = 0; slot < count; ++slot) {
    const std::string link = "gen" + std::to_string(3 + slot % 3) + "x" + std::to_string(1 << slot / 3 % 5);
    const std::string item =
        R"({"slot": "s)" + std::to_string(slot) + R"(", "link": ")" + (distinct ? link : "gen4x16") + "\"}";
    items += "," + (distinct && slot >= 15 ? R"({"switch": [)" + item + "]}" : item);
  }
  return {"/base/node/sockets", "[" + items + "]]"};
}

/// Two such rows tie unless one is faster by the fraction `needed`.
StudyRow row_measuring(double busbw, double cost, double needed = 0.04) {
  Row row{.busbw = Bandwidth::from_gbytes(busbw), .errors = {{"network/roce", 1, 1}}};
  row.errors[0].spread = std::log1p(needed) / std::log1p(gain_over(row, row).needed);
  return {.cost = cost, .results = {{.row = row}}};
}

}  // namespace

TEST_CASE("placements that are the same up to symmetry make one variant", "[study]") {
  CHECK(placement_classes() == PlacementSizes{{"s0 s1", 2}, {"s0 s2", 4}});
  CHECK(placement_classes({{"/vary/nics/count", "[1, 3, 4]"}}) ==
        PlacementSizes{{"s0", 4}, {"s0 s1 s2", 4}, {"s0 s1 s2 s3", 1}});
  CHECK(placement_classes({{"/symmetry", "false"}}).size() == 6);
}

TEST_CASE("whatever tells two slots apart keeps their placements apart", "[study]") {
  const Override one_nic{"/vary/nics/count", "1"};
  CHECK(placement_classes({one_nic, {"/base/node/sockets/1/1/switch/1/link", "gen4x8"}}) ==
        PlacementSizes{{"s0", 2}, {"s2", 1}, {"s3", 1}});
  CHECK(placement_classes({one_nic, {"/base/job/devices", "[0, 2]"}}) ==
        PlacementSizes{{"s0", 2}, {"s1", 2}});
  CHECK(placement_classes({one_nic, {"/vary/nics/slots", R"(["s0", "s[12]"])"}}) ==
        PlacementSizes{{"s0", 2}, {"s2", 1}});
  CHECK(placement_classes({one_nic, {"/base/faults/-", R"({"device": "gpu1", "slowdown": 2})"}}).size() == 4);
  CHECK(placement_classes({one_nic, {"/measure/ar/collective", "broadcast"}}).size() == 4);
  // Bridges across the sockets: both NICs may be at one bridged pair, or at two.
  CHECK(placement_classes({{"/base/node/nvlink", R"({"kind": "bridge", "groups": [[0, 2], [1, 3]]})"}}) ==
        PlacementSizes{{"s0 s1", 2}, {"s0 s2", 2}, {"s0 s3", 2}});
}

TEST_CASE("axes combine, and their costs add up", "[study]") {
  const auto rows =
      study_variants(
          four_slot_study(
              {{"/vary/nics/place",
                R"([{"speed": "100Gb/s", "cost": 10}, {"speed": "400Gb/s", "cost": 25}])"},
               {"/vary/spine", R"({"set": "/fabric/oversubscription", "values": [1, 2], "costs": [7, 3]})"}}),
          2)
          .rows;
  REQUIRE(rows.size() == 8);
  const StudyRow& last = rows.back();
  CHECK(last.cost == 53);
  CHECK(last.settings.at(0).json == R"(["s0", "s2"])");
  CHECK(last.settings.at(1).text == "400Gb/s");
  CHECK(last.settings.at(2).json == "2");
  const Scenario scenario = last.scenario.value_or(Scenario());
  CHECK(scenario.fabric.oversubscription == 2);
  CHECK(net_ports(scenario.node).size() == 2);
  CHECK(scenario.node.sockets.at(1).at(0).children.at(1).ports.at(0).speed == Bandwidth::from_gbits(400));
}

TEST_CASE("a card without a speed takes the node's, which another axis may set", "[study]") {
  const auto rows =
      study_variants(four_slot_study({{"/vary/nics/place", "{}"},
                                      {"/vary/speed",
                                       R"({"set": "/node/nic_speed", "values": ["100Gb/s", "800Gb/s"]})"}}),
                     1)
          .rows;
  CHECK(net_ports(rows.front().scenario.value_or(Scenario()).node).at(1).speed == Bandwidth::from_gbits(100));
  CHECK(net_ports(rows.back().scenario.value_or(Scenario()).node).at(1).speed == Bandwidth::from_gbits(800));
}

TEST_CASE("NICs go into the advertised node too, which must have their slots", "[study]") {
  const auto rows =
      study_variants(four_slot_study({{"/vary/nics/count", "1"},
                                      {"/base/advertised/sockets",
                                       R"([["gpu0", "gpu1", "gpu2", "gpu3", {"slot": "s0"}]])"}}),
                     1)
          .rows;
  REQUIRE(rows.size() == 4);
  CHECK(net_ports(rows[0].scenario.value_or(Scenario()).advertised.value_or(NodeSpec())).size() == 1);
  CHECK_THAT(rows[1].reason, ContainsSubstring("it has no slot \"s1\""));
}

TEST_CASE("two axes never put NICs into one slot", "[study]") {
  const auto rows =
      study_variants(four_slot_study({{"/vary/slow", R"({"place": {"speed": "100Gb/s"}, "count": 1})"}}), 1)
          .rows;
  int placements = 0;
  for (const StudyRow& row : rows) {
    placements += row.placements;
    CHECK(net_ports(row.scenario.value_or(Scenario()).node).size() == 3);
  }
  CHECK(rows.size() == 2);
  CHECK(placements == 6 * 2);
}

TEST_CASE("the NICs of a preset or a file serve as its slots", "[study]") {
  const Override own_speed{"/vary/nics/place", "{}"};
  const auto preset =
      study_variants(four_slot_study({{"/base", "dgx-h100"}, own_speed, {"/vary/nics/slots", "mlx5_*"}}), 1)
          .rows;
  const auto ports = net_ports(preset.at(0).scenario.value_or(Scenario()).node);
  REQUIRE(ports.size() == 2);
  CHECK(ports[1].speed == Bandwidth::from_gbits(400));

  const auto file =
      study_variants(
          four_slot_study({{"/base", R"({"node": {"file": "scenarios/nics_nested.json"}, "nodes": 2})"},
                           {"/vary/nics/count", "1"},
                           {"/vary/uplink", R"({"set": "/node/sockets/0/0/link", "values": ["gen3x8"]})"}}),
          1)
          .rows;
  REQUIRE(file.size() == 1);
  CHECK(file[0].placements == 2);
  CHECK(file[0].scenario.value_or(Scenario()).node.sockets.at(0).at(0).link == Uplink{3, 8});
}

TEST_CASE("a variant that is no valid scenario is a row, but a study with no other is an error", "[study]") {
  const auto rows =
      study_variants(four_slot_study(
                         {{"/vary/nics/count", "[4, 5]"},
                          {"/vary/routing", R"({"set": "/fabric/routing", "values": ["ecmp", "psychic"]})"}}),
                     1)
          .rows;
  REQUIRE(rows.size() == 3);
  CHECK(rows[0].status == StudyRow::Status::Ok);
  CHECK_THAT(rows[1].reason, ContainsSubstring("nics needs 5 of its 4 slots"));
  CHECK_THAT(rows[2].reason, ContainsSubstring("psychic"));

  CHECK_THROWS_WITH(placement_classes({{"/vary/x", R"({"set": "/fabric/routng", "values": ["ecmp"]})"}}),
                    ContainsSubstring("did you mean \"routing\""));
  CHECK_THROWS_WITH(placement_classes({{"/vary/nics/slots", "t*"}}),
                    ContainsSubstring("the node has s0, s1, s2, s3"));
  CHECK_THROWS_WITH(placement_classes({{"/base", "missing.json"}}), ContainsSubstring("missing.json"));
}

TEST_CASE("a space above the limits is refused with its size", "[study]") {
  CHECK_THROWS_WITH(placement_classes({slots_on_one_socket(40, false), {"/vary/nics/count", "20"}}),
                    ContainsSubstring("137846528820 combinations, above the limit of 1000000"));
  CHECK_THROWS_WITH(placement_classes({slots_on_one_socket(18, true), {"/vary/nics/count", "9"}}),
                    ContainsSubstring("48620 combinations") && ContainsSubstring("limit of 20000"));
  CHECK(placement_classes({slots_on_one_socket(18, false), {"/vary/nics/count", "9"}}).begin()->second ==
        48620);
}

TEST_CASE("rows within a small gain tie, cheaper first, and a chain of steps is not one tie", "[study]") {
  std::vector<StudyRow> rows = {row_measuring(94, 1),
                                row_measuring(100, 3),
                                {.status = StudyRow::Status::Failed},
                                row_measuring(97, 2)};
  CHECK(rank_study_rows(four_slot_study(), rows) == std::vector<std::size_t>{3, 1, 0, 2});
  CHECK((rows[3].rank == 1 && rows[1].rank == 1 && rows[1].tied));
  CHECK((rows[0].rank == 3 && !rows[0].tied && rows[2].rank == 0));
  CHECK(rank_study_rows(four_slot_study({{"/tolerance", "0"}}), rows) ==
        std::vector<std::size_t>{1, 3, 0, 2});

  // A wide interval does not make the best estimate worthless.
  rows[1] = row_measuring(100, 3, 0.18);
  CHECK(rank_study_rows(four_slot_study(), rows) == std::vector<std::size_t>{3, 1, 0, 2});
}

TEST_CASE("the other measures decide between rows of one speed and one cost", "[study]") {
  std::vector<StudyRow> rows = {row_measuring(100, 1), row_measuring(100, 1)};
  rows[0].results.push_back({.row = {.busbw = Bandwidth::from_gbytes(9)}});
  rows[1].results.push_back({.row = {.busbw = Bandwidth::from_gbytes(25)}});
  CHECK(rank_study_rows(four_slot_study({{"/measure/a2a/collective", "alltoall"}}), rows).front() == 1);
}

TEST_CASE("a row just behind a tie passes a member that it outclasses", "[study]") {
  std::vector<StudyRow> rows = {row_measuring(100, 5), row_measuring(98, 1), row_measuring(96.5, 1)};
  for (const int at : {0, 1, 2})
    rows[at].results.push_back({.row = {.busbw = Bandwidth::from_gbytes(at == 2 ? 48 : 10)}});
  CHECK(rank_study_rows(four_slot_study({{"/measure/a2a/collective", "alltoall"}}), rows) ==
        std::vector<std::size_t>{2, 0, 1});
  CHECK(rows[1].rank > rows[2].rank);
}

TEST_CASE("a row never ranks below one whose hardware it includes", "[study]") {
  std::vector<StudyRow> rows = {row_measuring(80, 0), row_measuring(100, 0), row_measuring(90, 0)};
  rows[0].includes = {1};
  CHECK(rank_study_rows(four_slot_study(), rows) == std::vector<std::size_t>{1, 0, 2});
  CHECK(rows[0].rank == rows[1].rank);
}

TEST_CASE("rows that miss a requirement come after all that meet them", "[study]") {
  std::vector<StudyRow> rows = {row_measuring(100, 9), row_measuring(49, 1), row_measuring(80, 5),
                                row_measuring(60, 2)};
  Study study = four_slot_study({{"/require/ar/min_busbw_GBps", "50"}, {"/max_cost", "5"}});
  CHECK(rank_study_rows(study, rows) == std::vector<std::size_t>{2, 3, 0, 1});
  CHECK(rows[0].reason == "the cost is above the allowed 5");
  CHECK(rows[1].reason == "ar is below the required 50 GB/s");

  study.cheapest_first = true;
  CHECK(rank_study_rows(study, rows).front() == 3);
  CHECK(rank_study_rows(study, rows, 0.04).front() == 1);
}
