// collsim._native: the commands, without the GIL. python/collsim/_native.pyi gives the types.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <array>
#include <chrono>
#include <future>

#include "cli/program.hpp"
#include "python/native/call.hpp"

namespace collsim::detail::python {
namespace {

namespace py = pybind11;

/// Python sees Ctrl-C only while its own thread runs, so the work gets another.
CallOutcome call_until_signal(const std::string& command, const std::vector<NamedValue>& values) {
  constexpr std::chrono::milliseconds kBetweenChecks(50);
  StopFlag stop;
  auto outcome = std::async(std::launch::async, [&] { return call(command, values, stop); });
  const auto has_ended = [&] {
    const py::gil_scoped_release released;
    return outcome.wait_for(kBetweenChecks) == std::future_status::ready;
  };
  while (!has_ended()) {
    if (PyErr_CheckSignals() == 0) continue;
    stop.request();
    while (!has_ended()) continue;
    throw py::error_already_set();
  }
  return outcome.get();
}

/// Names from users' files need not be UTF-8.
py::object decoded(const std::string& text) { return py::bytes(text).attr("decode")("utf-8", "replace"); }

py::dict run(const std::string& command, const std::vector<NamedValue>& values) {
  const CallOutcome outcome = call_until_signal(command, values);
  py::dict answer;
  answer["exit_status"] = static_cast<int>(outcome.exit);
  if (outcome.error) answer["error"] = decoded(*outcome.error);
  if (!outcome.result) return answer;
  answer["text"] = decoded(outcome.result->text);
  py::dict formats;
  for (const auto& [format, text] : outcome.result->formats)
    formats[py::str(kFormatNames.at(static_cast<std::size_t>(format)))] = decoded(text);
  answer["formats"] = formats;
  py::list warnings;
  for (const collsim::Note& warning : outcome.result->notes.warnings) warnings.append(decoded(warning.text));
  answer["warnings"] = warnings;
  return answer;
}

int run_as_program(const std::vector<std::string>& arguments) {
  std::vector<const char*> argv;
  argv.reserve(arguments.size());
  for (const std::string& argument : arguments) argv.push_back(argument.c_str());
  return static_cast<int>(cli::run_program(static_cast<int>(argv.size()), argv.data()));
}

py::dict declarations() {
  constexpr std::array kSeveralNames = {"no", "commas", "repeated", "words"};
  py::dict commands;
  for (const auto& command : cli::all_commands()) {
    cli::Flags flags;
    command->declare(flags);
    py::list list;
    for (const auto& each : flags.declarations()) {
      list.append(py::make_tuple(each.names, each.value_name, each.help,
                                 kSeveralNames.at(static_cast<std::size_t>(each.several))));
    }
    commands[py::str(command->about().name)] = list;
  }
  return commands;
}

}  // namespace

PYBIND11_MODULE(_native, module) {
  module.def("run", &run);
  module.def("run_as_program", &run_as_program);
  module.def("declarations", &declarations);
}

}  // namespace collsim::detail::python
