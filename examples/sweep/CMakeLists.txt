cmake_minimum_required(VERSION 3.22)
project(sweep LANGUAGES CXX)

find_package(collsim 0.1 REQUIRED)
add_executable(sweep sweep.cpp)
target_link_libraries(sweep PRIVATE collsim::collsim)
