// The lines of a log around its table.
#pragma once

#include "input/nccl_tests/row_text.hpp"

namespace collsim::detail::logs {

/// Takes "nThread 1 nGpus 8 minBytes ...". False for any other line.
bool read_settings(Words words, MeasuredRun& run);

/// "Rank 0 Group 0 Pid 17 on host device 0 [0x1b] NVIDIA H100".
std::optional<LoggedRank> read_rank(Words words);

/// The test program that a command line starts, such as "all_reduce_perf"; else empty.
std::string_view program_in(Words words);

/// Takes the variables that a launcher's options pass on. At least so many processes as it returns start by
/// this command line; 0 if it does not say.
int read_launcher(std::string_view line, LoggedLaunch& launch);

/// Where the "#" is, in one of the lines above the table.
std::optional<std::size_t> start_of_heading(std::string_view line);

/// The small number that a flag of the program has in a command line, by either of its names.
std::optional<int> mode_in(Words words, std::string_view letter, std::string_view name);

/// What -R says in a command line.
std::optional<Registration> registration_in(Words words);

/// Takes NCCL's version, its variables and its transports from a line of its own.
void read_nccl_message(std::string_view line, Words words, MeasuredRun& run);

}  // namespace collsim::detail::logs
