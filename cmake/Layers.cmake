# One static library per folder. A layer links only the layers that it may use.
function(collsim_layer name)
  cmake_parse_arguments(LAYER "" "" "USES;LIBRARIES" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/calib/probe/")
  list(TRANSFORM LAYER_USES PREPEND collsim_)
  if(NOT sources)
    add_library(collsim_${name} INTERFACE)
    target_link_libraries(collsim_${name} INTERFACE ${LAYER_USES})
    return()
  endif()
  add_library(collsim_${name} STATIC ${sources})
  target_include_directories(collsim_${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
  target_compile_features(collsim_${name} PUBLIC cxx_std_20)
  target_compile_options(collsim_${name} PRIVATE -Wall -Wextra -Wno-missing-field-initializers)
  target_link_libraries(collsim_${name}
    PUBLIC ${LAYER_USES}
    PRIVATE fmt::fmt nlohmann_json::nlohmann_json ${LAYER_LIBRARIES})
endfunction()
