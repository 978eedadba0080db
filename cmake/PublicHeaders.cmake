# A script: copies collsim/collsim.hpp and all that it includes from SOURCE to OUTPUT. Includes get the prefix
# "collsim/", so that folders such as core/ cannot clash with those of a program that uses the library.
cmake_minimum_required(VERSION 3.22)

file(REMOVE_RECURSE ${OUTPUT})
set(pending collsim/collsim.hpp)
while(pending)
  list(POP_FRONT pending header)
  string(REGEX REPLACE "^collsim/" "" copy ${header})
  if(NOT EXISTS ${OUTPUT}/${copy})
    file(READ ${SOURCE}/${header} text)
    string(REGEX MATCHALL "#include \"[^\"]+" includes "${text}")
    list(TRANSFORM includes REPLACE "#include \"" "")
    list(APPEND pending ${includes})
    string(REPLACE "#include \"" "#include \"collsim/" text "${text}")
    file(WRITE ${OUTPUT}/${copy} "${text}")
  endif()
endwhile()
