#include "cli/flags.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "core/error.hpp"
#include "core/text.hpp"

namespace collsim::cli {
namespace {

template <typename Number>
Number value_between(const std::string& text, Number least, Number most, std::string_view what) {
  Number value{};
  const char* end = text.data() + text.size();
  const auto [stop, failure] = std::from_chars(text.data(), end, value);
  const bool in_range = value >= least && value <= most;
  if (failure != std::errc() || stop != end || !in_range) {
    throw Error(fmt::format("expected {} from {} to {}, not \"{}\"", what, least, most, text));
  }
  return value;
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
  declarations_.back().many = true;
}

void Flags::option(const std::string& names, const std::string& value_name, const std::string& help,
                   Handler take, Need need) {
  add({.names = names, .value_name = value_name, .help = help, .need = need, .take = std::move(take)});
}

void Flags::option(const std::string& names, const std::string& value_name, const std::string& help,
                   std::string& target, Need need) {
  option(names, value_name, help, store_in(target), need);
}

void Flags::option(const std::string& names, const std::string& value_name, const std::string& help,
                   std::vector<std::string>& target) {
  option(names, value_name, help, append_to(target));
  declarations_.back().many = true;
}

void Flags::toggle(const std::string& names, const std::string& help, const std::function<void()>& set) {
  add({.kind = Declaration::Kind::Switch, .names = names, .help = help, .take = [set](const std::string&) {
         set();
       }});
}

void Flags::add(Declaration declaration) {
  declaration.heading = heading_;
  declarations_.push_back(std::move(declaration));
}

double number_between(const std::string& text, double least, double most) {
  return value_between(text, least, most, "a number");
}

int integer_between(const std::string& text, int least, int most) {
  return value_between(text, least, most, "a whole number");
}

std::size_t one_of(const std::string& text, const std::vector<std::string>& names) {
  const auto found = std::find(names.begin(), names.end(), to_lower(text));
  if (found == names.end()) {
    throw Error(
        fmt::format("\"{}\" is not one of {}{}", text, fmt::join(names, ", "), suggestion(text, names)));
  }
  return static_cast<std::size_t>(found - names.begin());
}

}  // namespace collsim::cli
