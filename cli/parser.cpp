#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <map>

#include "cli/command.hpp"
#include "core/error.hpp"
#include "core/mapped.hpp"
#include "core/text.hpp"
#include "input/nccl_tests/launcher/line.hpp"

namespace collsim::detail::cli {
namespace {

using Declaration = Flags::Declaration;

/// A command as the parser knows it.
struct Binding {
  Command* command = nullptr;
  CLI::App* app = nullptr;
  std::map<const CLI::Option*, Declaration> options;
};

CLI::Option* add_declaration(CLI::App& app, const Declaration& declared) {
  CLI::Option* option = nullptr;
  if (declared.kind == Declaration::Kind::Switch) {
    option = app.add_flag(declared.names, declared.help)->disable_flag_override();
  } else {
    option = app.add_option(declared.names, CLI::callback_t(), declared.help)->type_name(declared.value_name);
  }
  if (declared.kind != Declaration::Kind::Argument) option->group(declared.heading)->take_last();
  if (declared.several == Flags::Several::Words) option->expected(1, -1)->allow_extra_args()->take_all();
  return option->required(declared.need == Flags::Need::Required);
}

std::string example_text(std::string_view example) {
  std::string text = "Example:";
  for (const auto line : split(example, '\n')) text += fmt::format("\n  {}", line);
  return text;
}

Binding bind_command(CLI::App& root, Command& command, const std::vector<std::string_view>& typed) {
  const Command::About about = command.about();
  Binding binding{&command, root.add_subcommand(std::string(about.name), std::string(about.summary))};
  binding.app->group(std::string(command.heading));
  // It would inherit the program's.
  binding.app->footer("");
  // Declaring every command's flags would take longer than a small simulation.
  if (std::ranges::find(typed, about.name) == typed.end()) return binding;
  binding.app->description(fmt::format("{}\n\n{}\n", about.summary, example_text(about.example)));
  Flags flags;
  command.declare(flags);
  for (const auto& declared : flags.declarations()) {
    binding.options.emplace(add_declaration(*binding.app, declared), declared);
  }
  return binding;
}

void refuse_leftovers(const Binding& binding) {
  for (const std::string& word : binding.app->remaining()) {
    if (word == "--") continue;
    const auto known =
        mapped(binding.app->get_options(), [](const auto* option) { return option->get_name(); });
    const std::string name = word.substr(0, word.find('='));
    const std::string cause = word.starts_with('-')
                                  ? fmt::format("has no option {}{}", name, suggestion(name, known))
                                  : "takes no further argument " + quote(word);
    throw Error(fmt::format("{0} {1} (see collsim {0} --help)", binding.app->get_name(), cause));
  }
}

void hand_over_values(const Binding& binding) {
  std::map<const CLI::Option*, std::size_t> taken;
  for (const CLI::Option* option : binding.app->parse_order()) {
    const std::string& value = option->results().at(taken[option]++);
    const Declaration& declared = binding.options.at(option);
    try {
      declared.take(value);
    } catch (const Error& error) {
      throw Error(std::string(split(declared.names, ',').back()), error.what());
    }
  }
}

std::vector<std::string> switches_of(const Binding& binding) {
  std::vector<std::string> names;
  for (const auto& [option, declared] : binding.options) {
    if (declared.kind == Declaration::Kind::Switch) names.push_back(option->get_name());
  }
  return names;
}

/// In the reverse order, as the parser takes them.
std::vector<std::string> arguments_to_parse(std::vector<std::string> arguments,
                                            const std::vector<Binding>& bindings) {
  const std::string launcher(kLauncherOption);
  for (const auto& binding : bindings) {
    const bool is_named = !arguments.empty() && arguments[0] == binding.app->get_name();
    if (is_named && binding.app->get_option_no_throw(launcher) != nullptr)
      arguments = fold_launcher_line(arguments, launcher, switches_of(binding));
  }
  for (const std::string& word : arguments) {
    // The parser would read it as -h, print the help and report success.
    if (word.starts_with("-h") && word != "-h" && word != "-help")
      throw Error(fmt::format("there is no option {} (see --help)", quote(word)));
  }
  std::ranges::reverse(arguments);
  return arguments;
}

[[noreturn]] void refuse_unknown_command(const CLI::App& root, const std::vector<Binding>& bindings) {
  const auto names = mapped(bindings, [](const Binding& binding) { return binding.app->get_name(); });
  const auto typed = root.remaining();
  if (!typed.empty() && !typed[0].starts_with('-')) throw Error(unknown_name("command", typed[0], names));
  throw Error(fmt::format("start with a command: {} (see collsim --help)", join(names)));
}

}  // namespace

Command* parse_command_line(const std::vector<std::unique_ptr<Command>>& commands, int argc,
                            const char* const* argv) {
  CLI::App root(COLLSIM_DESCRIPTION, "collsim");
  root.set_version_flag("--version", "collsim " COLLSIM_VERSION);
  root.footer(example_text("collsim doctor\ncollsim simulate dgx-h100 --nodes 4\ncollsim simulate --help"));
  root.get_formatter()->column_width(34);
  // Leftovers are refused here, with a suggestion.
  root.allow_extras()->require_subcommand(0, 1);
  const std::vector<std::string_view> typed(argv, argv + argc);
  const auto bindings =
      mapped(commands, [&](const auto& command) { return bind_command(root, *command, typed); });

  try {
    if (argc == 1) throw CLI::CallForHelp();
    root.parse(arguments_to_parse({argv + 1, argv + argc}, bindings));
  } catch (const CLI::Success& request) {
    root.exit(request);
    return nullptr;
  } catch (const CLI::ParseError& error) {
    throw Error(fmt::format("{} (see --help)", error.what()));
  }
  for (const auto& binding : bindings) {
    if (!binding.app->parsed() || root.remaining_size() > 0) continue;
    refuse_leftovers(binding);
    hand_over_values(binding);
    return binding.command;
  }
  refuse_unknown_command(root, bindings);
}

}  // namespace collsim::detail::cli
