// What `simulate` says of a user's schedule, beside its rows.
#pragma once

#include "analysis/simulate/simulate.hpp"
#include "report/formats/json.hpp"

namespace collsim::detail {

/// `rows` are the usual columns of a result that has a schedule.
Table with_schedule_columns(Table rows, const SimulationResult& result);
ResultJson schedule_json(const SimulationResult& result);
/// Lines that start with "#".
std::string schedule_beside_nccl(const SimulationResult& result);

}  // namespace collsim::detail
