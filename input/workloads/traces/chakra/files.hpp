// The files of a Chakra trace: PREFIX.RANK.et, each of which gzip may have packed.
#pragma once

#include <filesystem>
#include <functional>

#include "spec/chakra.hpp"

namespace collsim::detail {

/// Protobuf has no magic number.
bool is_named_as_chakra(const std::filesystem::path& path);

/// Reads the other ranks' files and the groups in PREFIX.json too, if they lie beside it. Throws Error if a
/// rank is missing between others.
ChakraTrace load_chakra_trace(const std::filesystem::path& path, const std::function<void(double)>& progress);

}  // namespace collsim::detail
