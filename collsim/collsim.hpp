// The library's public interface:
//
//   load_scenario, parse_scenario   a system and a job, as a Scenario
//   simulate                        the job's sweep, as nccl-tests would run it
//   Simulator                       plans once, then times any operation
//   Options, apply_profile          the engine, threads and physical parameters
//   write_simulation                a result as a table, JSON or CSV
//   parse_size, parse_bandwidth     quantities from text
//   Error                           what all of these throw on bad input
//
// Only these, and the types that they take and return, are kept stable.
#pragma once

#include "analysis/simulate/simulate.hpp"
#include "core/error.hpp"
#include "core/quantities.hpp"
#include "input/profile.hpp"
#include "input/scenario/load.hpp"
#include "predict/simulator.hpp"
#include "report/simulation.hpp"
#include "spec/switch_graph.hpp"
