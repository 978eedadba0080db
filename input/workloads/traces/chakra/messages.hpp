// The Protobuf messages of a Chakra file, one at a time, with the few fields that a step needs.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <streambuf>
#include <string>
#include <vector>

namespace collsim::detail {

struct ChakraMessage {
  struct Attribute {
    /// Of an integer of any width, a truth value or a floating-point number.
    double number = 0;
    std::string text;
    /// Of a list of truth values.
    bool has_false = false;
  };

  std::uint64_t id = 0;
  std::string name;
  std::uint64_t type = 0;
  std::vector<std::uint64_t> ctrl_deps;
  std::vector<std::uint64_t> data_deps;
  std::uint64_t duration_micros = 0;
  /// Their `values`.
  std::string inputs;
  std::string outputs;
  std::map<std::string, Attribute, std::less<>> attributes;
};

/// Passes on each node, and returns the attributes of the file's GlobalMetadata. Throws Error, naming
/// `origin` and the byte, for a file that is cut off or malformed.
ChakraMessage read_chakra_messages(std::streambuf& bytes, const std::string& origin,
                                   const std::function<void(const ChakraMessage&)>& take);

}  // namespace collsim::detail
