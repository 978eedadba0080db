# What `cpack -G TGZ` packs: the programs of this build, for a Linux host that has none of their libraries.
set(in_archive COMPONENT archive EXCLUDE_FROM_ALL)

install(TARGETS collsim DESTINATION libexec/collsim ${in_archive})
if(TARGET collsim-probe)
  install(TARGETS collsim-probe DESTINATION libexec/collsim ${in_archive})
else()
  # A probe from a machine with nvcc may be put here. That machine's glibc must be no newer than this one's.
  install(PROGRAMS ${PROJECT_BINARY_DIR}/collsim-probe DESTINATION libexec/collsim OPTIONAL ${in_archive})
endif()
# SimGrid itself stays out, as it does of the wheel.
install(TARGETS collsim_simgrid nccl-tuner-collsim DESTINATION lib/collsim ${in_archive})
install(FILES ${tuner_sources} DESTINATION share/collsim/tuner ${in_archive})
install(DIRECTORY profiles scenarios schemas DESTINATION share/collsim ${in_archive})
install(DIRECTORY docs examples DESTINATION share/doc/collsim ${in_archive})
install(FILES CHANGELOG.md CONTRIBUTING.md LICENSE README.md DESTINATION share/doc/collsim ${in_archive})
install(SCRIPT cmake/archive/Bundle.cmake ${in_archive})

set(CPACK_PROJECT_CONFIG_FILE ${PROJECT_SOURCE_DIR}/cmake/archive/CPackProject.cmake)
set(CPACK_SYSTEM_NAME linux-${CMAKE_SYSTEM_PROCESSOR})
