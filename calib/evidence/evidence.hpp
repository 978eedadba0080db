// From the files that users bring to observations.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "calib/evidence/observation.hpp"
#include "predict/simulator.hpp"

namespace collsim::detail {

struct EvidenceFile {
  std::string name;
  std::string text;
};

/// What a link tool said about the machine. Empty where it did not say.
struct MeasuredMachine {
  std::string tool;
  std::string gpu;
  std::string driver;
  std::string date;
};

struct Evidence {
  std::vector<Observation> observations;
  /// The files' names.
  std::vector<std::string> files;
  std::vector<MeasuredMachine> machines;
  Notes notes;
};

/// A folder stands for the .json, .log, .out and .txt files in it.
std::vector<EvidenceFile> read_evidence_files(const std::vector<std::string>& paths);

/// Tells each file's format by its content. `system` is where logs and link tests were run; curves bring
/// their own. Throws Error if a file is not understood, or if none holds anything that can be predicted.
Evidence gather_evidence(const std::vector<EvidenceFile>& files, const std::optional<Scenario>& system,
                         const Options& options = {});

}  // namespace collsim::detail
