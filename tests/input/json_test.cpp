#include "input/text/json/value.hpp"
#include "tests/support/catch.hpp"

using namespace collsim;
using namespace collsim::detail;

TEST_CASE("JSON keeps the order of its keys and the spelling of its numbers") {
  const std::string text =
      R"({"z": [2.20, 1e3, -7, 123456789012345678901234567890], "a": {}, "m": [null, true, "\""]})";
  const JsonValue value = JsonValue::parse(text, "a.json");
  CHECK(value.dump() == text);
  CHECK(value.at("z").items().at(0).is_number());
  CHECK(value.at("z").items().at(0).as_text() == "2.20");
  CHECK(value.with({{"/A/b~1c", "2.10"}}).at("a").dump() == R"({"b/c": 2.10})");
}

TEST_CASE("a value's place is its file, or the last override that set it") {
  const JsonValue value =
      JsonValue::parse(R"({"Job": {"a/b": [1], "root": 0}})", "a.json", {{"/job/ROOT", "1", "-r"}});
  CHECK(value.at("job").at("a/b").items().at(0).place() == "a.json: /Job/a~1b/0");
  CHECK(value.at("job").at("root").place() == "-r");
  CHECK(value.at("job").with({{"/other", "1", "--set"}}).at("root").place() == "-r");
  CHECK(value.with({{"/job", R"({"root": 2})", "--set"}}).at("job").at("root").place() == "--set: /root");
}

TEST_CASE("JSON past a limit is refused at its place") {
  std::string keys = R"({"a": [0, {"0": 0)";
  for (int i = 1; i <= 10000; ++i) keys += ", \"" + std::to_string(i) + "\": 0";
  CHECK_THROWS_WITH(JsonValue::parse(keys + "}]}", "a.json"),
                    "a.json: /a/1: more than the limit of 10000 keys");
  CHECK_NOTHROW(JsonValue::parse(std::string(64, '[') + std::string(64, ']'), "a.json"));
  CHECK_THROWS_WITH(JsonValue::parse(std::string(65, '[') + std::string(65, ']'), "a.json"),
                    ContainsSubstring("limit of 64"));
}
