#include "cli/flags.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.hpp"
#include "core/text.hpp"

namespace collsim::detail::cli {
namespace {

template <typename Number>
Number value_between(std::optional<Number> value, const std::string& text, Number least, Number most) {
  if (value && *value >= least && *value <= most) return *value;
  const char* kind = std::is_integral_v<Number> ? "a whole number" : "a number";
  throw Error(fmt::format("expected {} from {} to {}, not {}", kind, least, most, quote(text)));
}

Flags::Handler store_in(std::string& target) {
  return [&target](const std::string& value) { target = value; };
}

Flags::Handler append_to(std::vector<std::string>& target) {
  return [&target](const std::string& value) { target.push_back(value); };
}

}  // namespace

void Flags::argument(const std::string& name, const std::string& help, Handler take, Need need) {
  add({.kind = Declaration::Kind::Argument,
       .names = name,
       .help = help,
       .need = need,
       .take = std::move(take)});
}

void Flags::argument(const std::string& name, const std::string& help, std::string& target, Need need) {
  argument(name, help, store_in(target), need);
}

void Flags::arguments(const std::string& name, const std::string& help, std::vector<std::string>& target) {
  argument(name, help, append_to(target));
  declarations_.back().several = Several::Words;
}

void Flags::option(const std::string& names, const std::string& value_name, const std::string& help,
                   Handler take, Several several) {
  add({.names = names, .value_name = value_name, .help = help, .several = several, .take = std::move(take)});
}

void Flags::option(const std::string& names, const std::string& value_name, const std::string& help,
                   std::string& target) {
  option(names, value_name, help, store_in(target));
}

void Flags::option(const std::string& names, const std::string& value_name, const std::string& help,
                   std::vector<std::string>& target) {
  option(names, value_name, help, append_to(target), Several::Words);
}

void Flags::toggle(const std::string& names, const std::string& help, const std::function<void()>& set) {
  add({.kind = Declaration::Kind::Switch, .names = names, .help = help, .take = [set](const std::string&) {
         set();
       }});
}

void Flags::refuse(const std::string& names, const std::string& why) {
  declarations_.push_back({.names = names, .take = [why](const std::string&) { throw Error(why); }});
}

void Flags::add(Declaration declaration) {
  declaration.heading = heading_;
  declarations_.push_back(std::move(declaration));
}

double number_between(const std::string& text, double least, double most) {
  return value_between(parse_number(text), text, least, most);
}

int integer_between(const std::string& text, int least, int most) {
  return static_cast<int>(value_between<std::int64_t>(parse_integer(text), text, least, most));
}

std::size_t one_of(const std::string& text, const std::vector<std::string>& names) {
  const auto found = std::find(names.begin(), names.end(), to_lower(text));
  if (found == names.end()) throw Error(unknown_name("value", text, names));
  return static_cast<std::size_t>(found - names.begin());
}

}  // namespace collsim::detail::cli
