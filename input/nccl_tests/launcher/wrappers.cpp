#include "input/nccl_tests/launcher/wrappers.hpp"

#include <fmt/format.h>

#include <utility>

#include "core/error.hpp"
#include "core/text.hpp"
#include "input/nccl_tests/launcher/option_values.hpp"
#include "input/nccl_tests/launcher/shell_words.hpp"
#include "input/text/scan.hpp"

namespace collsim::detail::launch {
namespace {

/// Those that are meant for a container stay.
void clear_variables(LauncherLine& line) {
  for (auto* variables : {&line.env, &line.shell_env})
    std::erase_if(*variables, [](const auto& each) { return name_in_container(each.first) == each.first; });
}

/// Apptainer's "A=1,B=x,y": a comma ends a value only before another name.
void set_listed_variables(std::string_view list, LauncherLine& line) {
  std::string entry;
  for (const std::string_view part : split(list, ',')) {
    if (is_assignment(part)) set_variable(std::exchange(entry, {}), line);
    entry.append(entry.empty() ? "" : ",").append(part);
  }
  set_variable(entry, line);
}

}  // namespace

bool read_wrapper_option(std::string_view command, std::string_view option, std::string_view next,
                         LauncherLine& line) {
  const std::string_view name = scan::until(option, "=");
  const bool is_attached = name.size() < option.size();
  const std::string_view value = is_attached ? scan::after(option, "=") : next;
  const bool is_apptainer = is_among(command, "apptainer singularity");
  if ((command == "env" && is_among(name, "-i --ignore-environment")) ||
      (is_apptainer && is_among(name, "-e --cleanenv -C --containall"))) {
    clear_variables(line);
    return false;
  }
  const bool picks_gpus = (name == "--gpus" && scan::contains(value, "device=")) ||
                          (value.starts_with("NVIDIA_VISIBLE_DEVICES=") && !value.ends_with("=all"));
  if (picks_gpus || name == "--env-file") {
    throw Error(fmt::format("{} {}", command, name),
                fmt::format("{} is not read; leave it out, and give --devices or --env", quote(value)));
  }
  if (command == "env" && is_among(name, "-u --unset")) {
    set_variable(fmt::format("{}=", value), line);
  } else if (name == "--env") {
    is_apptainer ? set_listed_variables(value, line) : set_variable(value, line);
  } else {
    return false;
  }
  return !is_attached && !next.empty();
}

void strip_container_prefixes(LauncherLine& line) {
  for (const auto& [name, value] : std::map(line.env)) {
    if (name_in_container(name) == name) continue;
    line.env.erase(name);
    line.env[std::string(name_in_container(name))] = value;
  }
}

}  // namespace collsim::detail::launch
