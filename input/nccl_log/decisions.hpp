// What NCCL's INFO lines say that it decided for one run.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "core/units.hpp"
#include "core/vocabulary.hpp"

namespace collsim::detail {

struct LoggedChoice {
  Algorithm algorithm = Algorithm::Ring;
  Protocol protocol = Protocol::Simple;
  auto operator<=>(const LoggedChoice&) const = default;
};

struct LoggedDecisions {
  /// By the collective's folded name, which is empty before NCCL 2.23, and the size as it was printed.
  std::map<std::pair<std::string, Bytes>, LoggedChoice> choices;
  /// From NCCL 2.24 on, the size of an all_gather or reduce_scatter is that of one rank's part.
  bool sizes_are_parts = false;
  /// By channel, the ranks in the order of its ring.
  std::map<int, std::vector<Rank>> rings;
  bool found_no_ring = false;
  bool has_no_nvls = false;
  /// Some connection goes via COLLNET.
  bool connected_sharp = false;
  /// The variables that NCCL found in its environment, and that no command line in the log sets.
  std::set<std::string> inherited_variables;

  /// Takes any line of NCCL's.
  void read(std::string_view line);
  /// From another file of the same run. What is known already stays.
  void add(const LoggedDecisions& other);
  /// `size` is as in nccl-tests' size column.
  [[nodiscard]] std::optional<LoggedChoice> choice_for(Collective collective, Bytes size, int ranks) const;
};

}  // namespace collsim::detail
