# Fails the build of `target` if folder `name` includes anything but itself, the layers that it uses and theirs, or if
# one of its `folders` includes anything else of the layer than the folders before it.
function(collsim_enforce_layer target name used_layers folders)
  set(allowed ${name})
  foreach(used IN LISTS used_layers)
    get_property(below GLOBAL PROPERTY COLLSIM_ALLOWED_${used})
    list(APPEND allowed ${below})
  endforeach()
  list(REMOVE_DUPLICATES allowed)
  set_property(GLOBAL PROPERTY COLLSIM_ALLOWED_${name} ${allowed})
  add_custom_command(TARGET ${target} PRE_LINK
    COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DLAYER=${name} "-DALLOWED=${allowed}" "-DFOLDERS=${folders}"
            -P ${PROJECT_SOURCE_DIR}/cmake/CheckLayer.cmake
    VERBATIM)
endfunction()

# One static library per folder. A layer links only the layers that it may use. PER is as in collsim_compile.
function(collsim_layer name)
  cmake_parse_arguments(LAYER "" PER "USES;LIBRARIES;FOLDERS" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/(calib/probe|sim/rates/simgrid_module)/")
  set_property(GLOBAL APPEND PROPERTY COLLSIM_LAYERS ${name})
  set(used_layers ${LAYER_USES})
  list(TRANSFORM LAYER_USES PREPEND collsim_)
  add_library(collsim_${name} STATIC ${sources})
  target_include_directories(collsim_${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
  target_compile_features(collsim_${name} PUBLIC cxx_std_20)
  set(libraries fmt::fmt nlohmann_json::nlohmann_json ${LAYER_LIBRARIES})
  # Users of the installed library do not need those that are only headers.
  list(TRANSFORM libraries REPLACE "^(Boost|Eigen3|nlohmann_json)::.+" "$<BUILD_INTERFACE:\\0>")
  target_link_libraries(collsim_${name} PUBLIC ${LAYER_USES} PRIVATE ${libraries})
  collsim_compile(collsim_${name} ${LAYER_PER})
  collsim_enforce_layer(collsim_${name} ${name} "${used_layers}" "${LAYER_FOLDERS}")
endfunction()
