#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <limits>

#include "core/error.hpp"
#include "core/text.hpp"
#include "input/node/machine/host_files.hpp"
#include "input/node/machine/local.hpp"
#include "spec/variables.hpp"

namespace collsim::detail {
namespace host {
namespace {

constexpr const char* kNcclLibrary = "libnccl.so.2";

/// The banner that it prints has its release. Reading that runs none of the library's code.
std::string release_of(const std::filesystem::path& library) {
  constexpr std::string_view kBanner = "NCCL version 2.";
  std::error_code ignored;
  if (!is_regular_file(library, ignored)) return {};
  std::ifstream file(library, std::ios::binary);
  for (std::string text; std::getline(file, text, '\0');) {
    const std::string_view rest = scan::after(text, kBanner);
    const std::string_view numbers = rest.substr(0, rest.find_first_not_of("0123456789."));
    if (split(numbers, '.').size() == 2 && numbers.front() != '.') return "2." + std::string(numbers);
  }
  return {};
}

/// A job from this shell gets the loader's path, then what came with its Python's PyTorch, then the system's.
std::vector<std::filesystem::path> library_folders() {
  std::vector<std::filesystem::path> folders;
  const std::string loaders = variable("LD_LIBRARY_PATH");
  for (const std::string_view folder : split(loaders, ':')) {
    if (!folder.empty()) folders.push_back(rooted(folder));
  }
  std::vector<std::filesystem::path> prefixes = {variable("VIRTUAL_ENV"), variable("CONDA_PREFIX"),
                                                 variable("HOME") + "/.local"};
  const std::string programs = variable("PATH");
  for (const std::string_view folder : split(programs, ':'))
    prefixes.push_back(std::filesystem::path(folder).parent_path());
  for (const std::filesystem::path& prefix : prefixes) {
    if (prefix.empty()) continue;
    for (const char* lib : {"lib", "lib64"}) {
      for (const std::filesystem::path& python : entries(rooted(prefix / lib))) {
        if (!python.filename().string().starts_with("python3")) continue;
        for (const char* packages : {"site-packages", "dist-packages"})
          folders.push_back(python / packages / "nvidia/nccl/lib");
      }
    }
  }
  if (const std::string conda = variable("CONDA_PREFIX"); !conda.empty())
    folders.push_back(rooted(conda) / "lib");
  for (const char* folder : {"/usr/local/lib", "/usr/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu",
                             "/usr/lib64", "/usr/lib", "/usr/local/cuda/lib64", "/usr/local/cuda/lib"})
    folders.push_back(rooted(folder));
  return folders;
}

void find_library(const std::filesystem::path& named, Machine& machine) {
  const auto take = [&](const std::filesystem::path& library) {
    machine.nccl_version = release_of(library);
    if (!machine.nccl_version.empty()) machine.nccl_library = library;
    return !machine.nccl_version.empty();
  };
  if (named.empty()) {
    for (const std::filesystem::path& folder : library_folders()) {
      if (take(folder / kNcclLibrary)) return;
    }
  } else if (!take(named) && !take(named / kNcclLibrary)) {
    throw Error(named.string(), "is neither NCCL's library nor its folder");
  }
}

/// As in NCCL, the first setting of a name counts: the shell's, then the user's file's, then the system's.
std::map<std::string, Machine::Variable> settings() {
  std::map<std::string, Machine::Variable> found;
  const auto take = [&](std::string_view line, const std::string& source) {
    const std::string name(scan::until(line, "="));
    if (name.size() < line.size())
      found.try_emplace(name, Machine::Variable{name, std::string(scan::after(line, "=")), source});
  };
  for (char** entry = environ; *entry != nullptr; ++entry) take(*entry, Machine::kShell);
  const std::string named = variable("NCCL_CONF_FILE");
  for (const std::string& file :
       {named.empty() ? variable("HOME") + "/.nccl.conf" : named, std::string("/etc/nccl.conf")}) {
    const std::string lines = bytes(rooted(file));
    // NCCL keeps a carriage return as part of the value.
    for (const std::string_view line : split(lines, '\n')) take(line, file);
  }
  return found;
}

/// What may be saved and shown of a value, since any variable may hold a secret.
std::string public_value(const Machine::Variable& variable) {
  // These are all that the model reads as text.
  constexpr std::array<std::string_view, 9> kTexts = {
      "NCCL_ALGO",          "NCCL_PROTO",         "NCCL_IB_HCA",       "NCCL_NET",           "NCCL_P2P_LEVEL",
      "NCCL_NET_GDR_LEVEL", "NCCL_SOCKET_IFNAME", "NCCL_TUNER_PLUGIN", "OFI_NCCL_TUNER_TYPE"};
  // NCCL reads a number's digits, and ignores what follows.
  const std::string_view number = scan::until(trim(variable.value), " \t#");
  const auto value = parse_variable_number(number);
  if (value && *value <= std::numeric_limits<int>::max()) return std::string(number);
  if (std::ranges::count(kTexts, variable.name) == 0) return "(hidden)";
  return variable.value.substr(0, scan::until(variable.value, "#").size() + 1);
}

}  // namespace
}  // namespace host

void read_nccl_setup(const std::string& libnccl, Machine& machine) {
  host::find_library(libnccl, machine);
  auto settings = host::settings();
  for (const auto& [name, variable] : settings) {
    if (is_nccl_variable(name) && !trim(variable.value).empty() &&
        machine.variables.size() < kMostMachineEntries)
      machine.variables.push_back({name, host::public_value(variable), variable.source});
  }
  const std::string named = settings["NCCL_TOPO_FILE"].value;
  const std::string path = named.empty() ? "/var/run/nvidia-topologyd/virtualTopology.xml" : named;
  const std::string text = host::bytes(host::rooted(path));
  // Whatever else the variable may name stays out of the saved file.
  const bool is_topology = scan::contains(text, "<system");
  if (is_topology || !named.empty()) machine.topology_file = {path, is_topology ? text : ""};
}

}  // namespace collsim::detail
