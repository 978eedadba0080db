# A program written against release 0.1. .ci/install-test builds it against the installed package.
cmake_minimum_required(VERSION 3.22)
project(released_api LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
find_package(collsim 0.1 REQUIRED)

# Shared, so that it links only if collsim's code is position-independent.
add_library(promises SHARED promises.cpp)
target_link_libraries(promises PRIVATE collsim::collsim)

add_executable(released_api main.cpp)
target_link_libraries(released_api PRIVATE promises)
