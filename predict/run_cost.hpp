// What a run will cost, before it starts.
#pragma once

#include "predict/planned_system.hpp"

namespace collsim::detail {

inline constexpr const char* kFewerNodes = "simulate fewer nodes";

/// The least memory that timing these schedules takes. Throws Error if the process cannot get it.
Bytes require_memory(const Schedules& schedules, Engine engine, std::string_view remedy = kFewerNodes);

/// Tells the user if a replay of the largest launch will take more than a few minutes.
void announce_if_long(const PlannedSystem& system, const std::vector<Launch>& launches);

/// Throws Error if this engine cannot time so many transfers that each have their own size.
void require_uneven_run(std::size_t transfers, Engine asked);
void announce_uneven_replay(const Options& options, const sim::FlowGraph& graph, const sim::GraphWork& works);

}  // namespace collsim::detail
