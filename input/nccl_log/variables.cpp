#include "input/nccl_log/variables.hpp"

#include <algorithm>
#include <array>

#include "spec/variables.hpp"

namespace collsim::detail {

void note_variable(std::string_view assignment, std::map<std::string, std::string>& env) {
  // These steer logging, start-up or a build, and never a collective.
  constexpr std::array<std::string_view, 7> kInert = {"NCCL_DEBUG",    "NCCL_VERSION", "NCCL_HOME",
                                                      "NCCL_ROOT",     "NCCL_SOCKET_", "NCCL_COMM_ID",
                                                      "NCCL_TOPO_DUMP"};
  const auto equals = assignment.find('=');
  if (equals == std::string_view::npos) return;
  const auto name = assignment.substr(0, equals);
  auto value = assignment.substr(equals + 1);
  if (!steers_job(name)) return;
  if (std::ranges::any_of(kInert, [&](auto inert) { return name.starts_with(inert); })) return;
  if (value.size() >= 2 && (value.front() == '"' || value.front() == '\'') && value.back() == value.front()) {
    value = value.substr(1, value.size() - 2);
  }
  // An echoed script may hold a variable that the shell had yet to expand.
  if (!value.empty() && value.find('$') == std::string_view::npos) env[std::string(name)] = value;
}

std::map<std::string, std::string> effective_variables(const std::map<std::string, std::string>& logged) {
  std::map<std::string, std::string> effective;
  for (const auto& [name, value] : logged)
    note_variable(std::string(name).append("=").append(value), effective);
  return effective;
}

}  // namespace collsim::detail
