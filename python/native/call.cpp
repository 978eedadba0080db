#include "python/native/call.hpp"

#include <algorithm>

#include "cli/program.hpp"
#include "core/error.hpp"
#include "core/text.hpp"

namespace collsim::detail::python {
namespace {

using Declaration = cli::Flags::Declaration;

std::unique_ptr<cli::Command> command_named(const std::string& name) {
  for (auto& command : cli::all_commands()) {
    if (command->about().name == name) return std::move(command);
  }
  throw Error("there is no command " + quote(name));
}

const Declaration* declaration_named(const cli::Flags& flags, const std::string& name) {
  for (const Declaration& declared : flags.declarations()) {
    if (std::ranges::count(split(declared.names, ','), name) > 0) return &declared;
  }
  return nullptr;
}

void hand_over(const cli::Flags& flags, const Declaration& declared, const NamedValue& named) {
  const auto& [name, value] = named;
  const bool* on = std::get_if<bool>(&value);
  if (declared.kind != Declaration::Kind::Switch) {
    const std::string text = on == nullptr ? std::get<std::string>(value) : (*on ? "1" : "0");
    // The system would end a path there, and use another file.
    if (text.find('\0') != std::string::npos) throw Error("a value cannot hold a null character");
    declared.take(text);
  } else if (on == nullptr) {
    throw Error("expected True or False, not " + quote(std::get<std::string>(value)));
  } else if (const Declaration* chosen =
                 *on ? &declared : declaration_named(flags, "--no" + name.substr(1))) {
    chosen->take("");
  }
}

void take_values(cli::Command& command, const std::vector<NamedValue>& values) {
  cli::Flags flags;
  command.declare(flags);
  for (const NamedValue& named : values) {
    const Declaration* declared = declaration_named(flags, named.first);
    if (declared == nullptr) throw Error("there is no option " + named.first);
    try {
      hand_over(flags, *declared, named);
    } catch (const Error& error) {
      throw Error(named.first, error.what());
    }
  }
  for (const Declaration& declared : flags.declarations()) {
    const bool given = std::ranges::any_of(
        values, [&](const NamedValue& named) { return declaration_named(flags, named.first) == &declared; });
    if (declared.need == cli::Flags::Need::Required && !given) throw Error(declared.names + " is required");
  }
}

}  // namespace

CallOutcome call(const std::string& command, const std::vector<NamedValue>& values, const StopFlag& stop) {
  CallOutcome outcome;
  const StopScope scope(stop);
  const cli::KeptResult kept(outcome.result);
  const auto work = [&] {
    const auto running = command_named(command);
    take_values(*running, values);
    return running->run();
  };
  outcome.exit = cli::run_guarded(work, [&](const std::string& message) { outcome.error = message; });
  return outcome;
}

}  // namespace collsim::detail::python
