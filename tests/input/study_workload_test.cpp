#include "input/study.hpp"
#include "input/workloads/workload.hpp"
#include "tests/support/catch.hpp"

using namespace collsim;
using namespace collsim::detail;

namespace {

Study study_changed(const std::vector<Override>& changes = {}) {
  const char* text = R"({"version": 1, "base": "l40s.json",
    "vary": {"nics": {"place": {"speed": "200Gb/s", "cost": 1500}, "count": [2, 4, 8], "slots": ["s*"]},
             "spine": {"set": "/fabric/oversubscription", "values": [1, 2]}},
    "measure": {"ar": {"collective": "all_reduce", "size": "1G"}, "a2a": {"collective": "alltoall", "size": "64M"}},
    "require": {"ar": {"min_busbw_GBps": 15}}, "maximize": "a2a"})";
  return read_study(JsonValue::parse(JsonValue::parse(text, "", changes).dump(), "s.json"), ".");
}

Workload workload_changed(const std::vector<Override>& changes = {}) {
  const char* text = R"({"version": 1, "parallel": {"pp": 2, "tp": 2, "dp": 4}, "order": ["tp", "dp", "pp"],
    "groups": {"ep": {"within": "dp", "size": 2}, "edp": {"within": "dp", "stride": 2},
               "stage": {"within": ["dp", "tp"]}},
    "dtype": "bfloat16", "compute_ms": 9000,
    "ops": [{"group": "ep", "collective": "alltoall", "size": "64M", "count": 2560, "overlap": 0.8}]})";
  return read_workload(JsonValue::parse(JsonValue::parse(text, "", changes).dump(), "w.json"));
}

using RankLists = std::vector<std::vector<Rank>>;

RankLists ranks_of_group(const Workload& workload, const std::string& name) {
  return workload.communicators(*std::ranges::find(workload.groups, name, &Workload::Group::name));
}

}  // namespace

TEST_CASE("a study is read into axes, measures and requirements", "[study]") {
  const Study study = study_changed();
  CHECK(study.setting_names == std::vector<std::string>{"nics", "spine"});
  CHECK(study.place_axes.at(0).counts == std::vector{2, 4, 8});
  CHECK(study.place_axes.at(0).cards.at(0).speed == Bandwidth::from_gbits(200));
  CHECK(study.set_axes.at(0).values.at(1).changes.at(0).value == "2");
  CHECK(study.measures.at(0).min_busbw == Bandwidth::from_gbytes(15));
  CHECK(study.measures.at(study.objective).sizes == std::vector{kMiB * 64});
}

TEST_CASE("a broken study names the place and the cause", "[study]") {
  const auto [pointer, value, message] = GENERATE(table<std::string, std::string, std::string>({
      {"/version", "2", "s.json: /version: format version 2"},
      {"/maximise", "ar", "did you mean \"maximize\""},
      {"/maximize", "ag", "/maximize: unknown value"},
      {"/base", "3", "/base: expected a scenario"},
      {"/vary", "{}", "/vary: expected 1 to"},
      {"/vary/nics/count", "[2, 2]", "/vary/nics/count/1: 2 is listed twice"},
      {"/vary/nics/count", "[-1]", "/vary/nics/count/0: expected a whole number"},
      {"/vary/nics/place/cost", "-5", "/vary/nics/place/cost: expected a number"},
      {"/vary/nics/values", "[1]", "/vary/nics/values: unknown key"},
      {"/vary/spine", "{}", "/vary/spine: an axis needs"},
      {"/vary/spine/set", "fabric", "/vary/spine/set: expected a JSON pointer"},
      {"/vary/spine/values", "[]", "/vary/spine/values: expected a list of 1 to"},
      {"/vary/spine/costs", "[1]", "/vary/spine/costs: expected 2, one per value"},
      {"/measure/ar/size", "0", "/measure/ar/size"},
      {"/require/ag", "{}", "/require/ag: unknown measure"},
  }));
  CHECK_THROWS_WITH(study_changed({{pointer, value}}), ContainsSubstring(message));
}

TEST_CASE("the first axis varies fastest, and groups are cut out of axes", "[workload]") {
  const Workload workload = workload_changed();
  CHECK(workload.ranks() == 16);
  CHECK(ranks_of_group(workload, "tp").at(1) == std::vector{2, 3});
  CHECK(ranks_of_group(workload, "dp") ==
        RankLists{{0, 2, 4, 6}, {1, 3, 5, 7}, {8, 10, 12, 14}, {9, 11, 13, 15}});
  CHECK(ranks_of_group(workload, "pp").at(3) == std::vector{3, 11});
  CHECK(ranks_of_group(workload, "ep") ==
        RankLists{{0, 2}, {1, 3}, {4, 6}, {5, 7}, {8, 10}, {9, 11}, {12, 14}, {13, 15}});
  CHECK(ranks_of_group(workload, "edp") ==
        RankLists{{0, 4}, {1, 5}, {2, 6}, {3, 7}, {8, 12}, {9, 13}, {10, 14}, {11, 15}});
  CHECK(ranks_of_group(workload, "stage").at(1) == std::vector{8, 9, 10, 11, 12, 13, 14, 15});
  CHECK(ranks_of_group(workload_changed({{"/order", R"(["dp", "pp", "tp"])"}}), "tp").at(0) ==
        std::vector{0, 8});
}

TEST_CASE("without an order the axes take the usual one, whatever the order of the keys", "[workload]") {
  const Workload workload = workload_changed({{"/order", "null"}});
  CHECK(ranks_of_group(workload, "dp") == ranks_of_group(workload_changed(), "dp"));
  CHECK_THAT(workload.notes.assumptions.at(0).text, ContainsSubstring("tp, dp, pp"));
}

TEST_CASE("a broken workload names the place and the cause", "[workload]") {
  const auto [pointer, value, message] = GENERATE(table<std::string, std::string, std::string>({
      {"/parallel/tp", "0", "w.json: /parallel/tp: expected a whole number"},
      {"/parallel/tp", "1000000", "/parallel: these multiply to more than the limit"},
      {"/order", R"(["tp", "dp"])", "/order: the axis \"pp\" is missing"},
      {"/order/2", "tp", "/order/2: \"tp\" is listed twice"},
      {"/groups/ep/size", "3", "/groups/ep: size 3 times stride 1 must divide the 4"},
      {"/groups/ep/within", "xp", "/groups/ep/within: unknown value"},
      {"/groups/tp", R"({"within": "dp"})", "/groups/tp: an axis"},
      {"/ops/0/group", "cp", "/ops/0/group: unknown value"},
      {"/ops/0/overlap", "80", "/ops/0/overlap: expected a number from 0 to 1"},
      {"/ops/0/count", "-1", "/ops/0/count"},
      {"/ops", "[]", "/ops: expected a list of 1 to"},
      {"/dtype", "real", "/dtype"},
      {"/compute_ms", "-1", "/compute_ms"},
  }));
  CHECK_THROWS_WITH(workload_changed({{pointer, value}}), ContainsSubstring(message));
}
