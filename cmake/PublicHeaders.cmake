# The headers that are installed. Their includes get the prefix "collsim/", so that folders such as core/ cannot
# clash with those of a program that uses the library.
set(public_headers
  analysis/simulate/simulate.hpp
  collsim/collsim.hpp
  core/algorithm_table.hpp
  core/error.hpp
  core/notes.hpp
  core/parameters.hpp
  core/quantities.hpp
  core/units.hpp
  core/vocabulary.hpp
  input/scenario/load.hpp
  input/profile.hpp
  models/link_info.hpp
  planner/choice.hpp
  planner/plan.hpp
  report/format.hpp
  report/simulation.hpp
  predict/accounting.hpp
  predict/interval.hpp
  predict/simulator.hpp
  predict/timeline.hpp
  spec/node.hpp
  spec/override.hpp
  spec/scenario.hpp
  spec/switch_graph.hpp
  topology/cluster.hpp
  topology/node_graph.hpp)

# As a script, this copies them from SOURCE to OUTPUT.
if(CMAKE_SCRIPT_MODE_FILE)
  cmake_policy(VERSION 3.22)
  file(REMOVE_RECURSE ${OUTPUT})
  foreach(header IN LISTS public_headers)
    file(READ ${SOURCE}/${header} text)
    string(REGEX MATCHALL "#include \"[^\"]+" includes "${text}")
    list(TRANSFORM includes REPLACE "#include \"" "")
    list(REMOVE_ITEM includes ${public_headers})
    if(includes)
      message(FATAL_ERROR "${header} is public, but includes the internal ${includes}")
    endif()
    string(REPLACE "#include \"" "#include \"collsim/" text "${text}")
    string(REGEX REPLACE "^collsim/" "" copy ${header})
    file(WRITE ${OUTPUT}/${copy} "${text}")
  endforeach()
endif()
