#include "report/export/tuner_file.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>

#include <filesystem>
#include <limits>

#include "core/text.hpp"

namespace collsim::detail {
namespace {

constexpr int kAnyCount = -1;
constexpr const char* kTunerPluginName = "libnccl-tuner-collsim.so";

std::string_view plugin_name_of(Algorithm algorithm) {
  switch (traits_of(algorithm).tuning) {
    case Tuning::Tree: return "tree";
    case Tuning::CollNetDirect: return "collnet_direct";
    case Tuning::CollNetChain: return "collnet_chain";
    case Tuning::Nvls: return "nvls";
    case Tuning::NvlsTree: return "nvls_tree";
    case Tuning::Pat: return "pat";
    case Tuning::Ring: break;
  }
  return "ring";
}

std::string tuner_line(const TunerRule& rule, int nodes, int ranks) {
  const std::uint64_t max = rule.max_size ? rule.max_size->count() : std::numeric_limits<std::int64_t>::max();
  return fmt::format("{},{},{},{},{},{},{},{}\n", fold_name(name_of(rule.collective)), rule.min_size.count(),
                     max, plugin_name_of(rule.row.algorithm), to_lower(name_of(rule.row.protocol)),
                     rule.row.channels, nodes, ranks);
}

}  // namespace

std::string tuner_file(const Tuned& tuned) {
  std::string text = fmt::format(
      "{}. Give every rank NCCL_TUNER_PLUGIN=/path/to/{}\n"
      "# and NCCL_TUNER_CONFIG_FILE=/path/to/this/file. The first row that fits a call counts.\n"
      "# NCCL's example plugin takes it too, if built from 2.30.3 or later, and with one rank per process.\n"
      "# Those of 2.27.5 to 2.29.7 crash on it.\n"
      "# collective,min_bytes,max_bytes,algorithm,protocol,channels (0: NCCL's),nodes,ranks\n"
      "#\n# Faster than NCCL's own choice:\n",
      kTunerFileStart, kTunerPluginName);
  for (const TunerRule& rule : tuned.rules) text += tuner_line(rule, tuned.nodes, tuned.ranks);
  if (tuned.displaces_tuner) {
    text += "#\n# Otherwise, as the tuner that this file takes the place of:\n";
    for (const TunerRule& rule : tuned.own_choices) text += tuner_line(rule, tuned.nodes, tuned.ranks);
  }
  // tuner/rules.c knows these rows by the first words.
  text +=
      "#\n# Keep all rows below for NCCL's example plugin, which runs a call that no row fits on one "
      "channel.\n"
      "# collsim's plugin passes over them.\n# NCCL's own choices:\n";
  for (TunerRule rule : tuned.own_choices) {
    // Other communicators have other channels.
    rule.row.channels = 0;
    text += tuner_line(rule, kAnyCount, kAnyCount);
  }
  text += "#\n# For a communicator or a data type that can use none of those:\n";
  for (const Collective collective : kTunedCollectives) {
    for (const Protocol protocol : {Protocol::Simple, Protocol::LL128, Protocol::LL})
      text +=
          tuner_line({.collective = collective, .row = {Algorithm::Ring, protocol}}, kAnyCount, kAnyCount);
  }
  return text;
}

std::map<std::string, std::string> tuner_variables(const std::string& file, Notes& notes) {
  std::string plugin = kTunerPluginName;
  // The loader knows the program's library folder, wherever it was built, installed or moved to.
  if (void* library = dlopen(kTunerPluginName, RTLD_LAZY)) {
    link_map* loaded = nullptr;
    if (dlinfo(library, RTLD_DI_LINKMAP, &loaded) == 0) plugin = std::filesystem::canonical(loaded->l_name);
    dlclose(library);
  } else {
    notes.warn("tuner-plugin-missing",
               fmt::format("this installation lacks the tuner plugin: {}", dlerror()));
  }
  return {{"NCCL_TUNER_PLUGIN", plugin}, {"NCCL_TUNER_CONFIG_FILE", std::filesystem::absolute(file)}};
}

}  // namespace collsim::detail
