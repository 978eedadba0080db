# NCCL's tuner plugin for the files of `collsim tune`. It is C, so that it needs only the C library and can be copied to
# any host. The program finds it as it finds the SimGrid module.
file(GLOB tuner_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tuner/*.[ch])
add_library(nccl-tuner-collsim MODULE ${tuner_sources})
set_target_properties(nccl-tuner-collsim PROPERTIES
  C_STANDARD 11 C_EXTENSIONS OFF UNITY_BUILD OFF BUILD_RPATH "" INSTALL_RPATH "")
target_compile_options(nccl-tuner-collsim PRIVATE -Wall -Wextra -Wpedantic)
add_dependencies(collsim_cli nccl-tuner-collsim)

install(TARGETS nccl-tuner-collsim DESTINATION ${module_folder})
# For hosts with another kind of CPU.
install(FILES ${tuner_sources} DESTINATION ${CMAKE_INSTALL_DATADIR}/collsim/tuner)
