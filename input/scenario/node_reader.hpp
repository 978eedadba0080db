// A scenario's "node" and "advertised", with the presets and files that they build on.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "input/node/draft.hpp"
#include "input/text/json/value.hpp"

namespace collsim::detail {

enum class SystemFormat { Scenario, NcclXml, Matrix, Lspci, LspciTree, Hwloc, Machine, NcclLog };

SystemFormat format_of(const std::filesystem::path& path, std::string_view text);

/// Relative to `folder`, unless a flag named it.
std::filesystem::path path_named(const JsonValue& name, const std::filesystem::path& folder);

class NodeReader {
 public:
  /// Makes `text` the content of `path`. Each file is read once, so that it may be a pipe.
  void preload(const std::filesystem::path& path, std::string text);

  NodeDraft read(const JsonValue& node, const std::filesystem::path& folder);
  NodeDraft read_file(const JsonValue& name, const std::filesystem::path& folder);
  /// The part that an override replaces still says which one a short name means.
  void replaces_gpu(std::string_view name) { replaced_gpu_ = find_gpu(name); }

 private:
  NodeDraft read_base(const JsonValue& node, const std::filesystem::path& folder);
  NodeDraft read_scenario_node(const JsonValue& scenario, const std::filesystem::path& folder);

  std::map<std::filesystem::path, std::string> texts_;
  /// The scenario files that are being read, outermost first.
  std::vector<std::filesystem::path> chain_;
  const GpuEntry* replaced_gpu_ = nullptr;
};

}  // namespace collsim::detail
