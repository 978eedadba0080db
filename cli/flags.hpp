// How a command declares its arguments. The parser behind it stays in one file, since it is slow to compile.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace collsim::detail::cli {

/// A command that declares it also takes a launcher's line pasted among its arguments.
inline constexpr std::string_view kLauncherOption = "--launcher";

/// `names` is as "-o,--output". Options may repeat: values are handed over in the order in which they were
/// typed, and an Error thrown by a handler is reported under the option's name.
class Flags {
 public:
  using Handler = std::function<void(const std::string&)>;
  enum class Need { Required, Optional };
  /// How several values are given: not at all, as "A,B", by repeating the option, or up to the next option.
  enum class Several { No, Commas, Repeated, Words };

  struct Declaration {
    enum class Kind { Argument, Option, Switch };
    Kind kind = Kind::Option;
    std::string names;
    std::string value_name;
    std::string help;
    /// Empty for an option that --help does not list.
    std::string heading;
    Need need = Need::Optional;
    Several several = Several::No;
    Handler take;
  };

  /// A positional argument, named in capitals.
  void argument(const std::string& name, const std::string& help, Handler take, Need need = Need::Required);
  void argument(const std::string& name, const std::string& help, std::string& target,
                Need need = Need::Required);
  void arguments(const std::string& name, const std::string& help, std::vector<std::string>& target);

  void option(const std::string& names, const std::string& value_name, const std::string& help, Handler take,
              Several several = Several::No);
  void option(const std::string& names, const std::string& value_name, const std::string& help,
              std::string& target);
  /// As `--from A B C`.
  void option(const std::string& names, const std::string& value_name, const std::string& help,
              std::vector<std::string>& target);
  /// An option without a value.
  void toggle(const std::string& names, const std::string& help, const std::function<void()>& set);
  /// An option that only other commands take. Giving it is an Error that says `why`.
  void refuse(const std::string& names, const std::string& why);

  /// Lists the options that follow under this heading in --help.
  void heading(const std::string& text) { heading_ = text; }

  [[nodiscard]] const std::vector<Declaration>& declarations() const { return declarations_; }

 private:
  void add(Declaration declaration);

  std::string heading_ = "Options";
  std::vector<Declaration> declarations_;
};

/// For handlers. Each throws an Error that says what is allowed.
double number_between(const std::string& text, double least, double most);
int integer_between(const std::string& text, int least, int most);
/// The position of `text` among `names`, in any letter case.
std::size_t one_of(const std::string& text, const std::vector<std::string>& names);

}  // namespace collsim::detail::cli
