#include <algorithm>

#include "core/error.hpp"
#include "models/gpu/memory.hpp"
#include "tests/support/catch.hpp"

using namespace collsim;
using namespace collsim::detail;

TEST_CASE("a parameter cannot leave its physical range") {
  Parameters parameters;
  CHECK_THROWS_WITH(parameters.set("infiniband.efficiency", 1.2), ContainsSubstring("at most"));
  CHECK_THROWS_AS(parameters.set("host.launch", 0), Error);
  CHECK_THROWS_WITH(parameters.set("host.lunch", 1), ContainsSubstring("no parameter"));
  for (const Parameter& row : parameters.all()) {
    INFO(row.name);
    CHECK((row.value > 0 && row.value <= row.maximum && !row.source.empty() && !row.meaning.empty()));
  }
}

TEST_CASE("a handle reads the value that a profile sets by name, and no other") {
  Parameters parameters;
  parameters.set("gpu.ada.memory_copy_rate", 123);
  const auto reads = parameters.record_reads();
  CHECK(memory_copy_rate(parameters, {.family = "ada"}) == Bandwidth::from_gbytes(123));
  CHECK(*reads == std::set<std::string>{"gpu.ada.memory_copy_rate"});
  CHECK_THROWS_AS(memory_copy_rate(parameters, {.family = "kepler"}), Error);
}

TEST_CASE("a kept parameter has no spread for a fit to use") {
  Parameters parameters;
  const auto spread = [&] {
    const auto rows = parameters.all();
    return std::ranges::find(rows, "host.launch", &Parameter::name)->spread;
  };
  CHECK(spread() > 0);
  parameters.keep("host.launch");
  CHECK(spread() == 0);
  CHECK_THROWS_AS(parameters.keep("host.lunch"), Error);
}
