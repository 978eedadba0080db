# CPack reads this for each generator. The archive holds its own component, and the Debian package everything else.
if(CPACK_GENERATOR STREQUAL "TGZ")
  list(GET CPACK_INSTALL_CMAKE_PROJECTS 0 build_folder)
  set(CPACK_INSTALL_CMAKE_PROJECTS "${build_folder};collsim;archive;/")
endif()
