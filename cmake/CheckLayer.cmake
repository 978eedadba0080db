# A script: fails if a file in SOURCE/LAYER includes a header of a layer that is not in ALLOWED.
cmake_minimum_required(VERSION 3.22)

file(GLOB_RECURSE files RELATIVE ${SOURCE} ${SOURCE}/${LAYER}/*.[ch]pp)
foreach(file IN LISTS files)
  file(STRINGS ${SOURCE}/${file} includes REGEX "^#include [\"<][^/]+/")
  foreach(line IN LISTS includes)
    string(REGEX REPLACE "^#include .([^/]+)/.*" "\\1" folder "${line}")
    if(IS_DIRECTORY ${SOURCE}/${folder} AND NOT folder IN_LIST ALLOWED)
      list(JOIN ALLOWED ", " allowed)
      message(SEND_ERROR "${file}: ${line}, but ${LAYER} may use only ${allowed}")
    endif()
  endforeach()
endforeach()
