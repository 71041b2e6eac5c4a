# Each folder is one library that links only what it may use, with its tests beside it.

# cordon_library(NAME SOURCES file... [PUBLIC library...] [PRIVATE library...])
# Defines cordon_NAME, also known as cordon::NAME.
function(cordon_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;PUBLIC;PRIVATE")
  add_library(cordon_${name} STATIC ${arg_SOURCES})
  add_library(cordon::${name} ALIAS cordon_${name})
  target_include_directories(cordon_${name} PUBLIC "${PROJECT_SOURCE_DIR}")
  target_link_libraries(cordon_${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()

# cordon_test(NAME [END_TO_END] SOURCES file... [LINK library...])
# Defines the program NAME_test, and one CTest test for each of its cases. END_TO_END tests drive
# the built `cordon` and have the label "e2e"; the others have "unit" and also run under sanitizers.
function(cordon_test name)
  if(NOT CORDON_TESTS)
    return()
  endif()
  cmake_parse_arguments(PARSE_ARGV 1 arg "END_TO_END" "" "SOURCES;LINK")
  add_executable(${name}_test ${arg_SOURCES})
  target_link_libraries(${name}_test PRIVATE cordon::testing ${arg_LINK})
  # Optimising Catch2's macros takes far longer than running them.
  target_compile_options(${name}_test PRIVATE -O0 -U_FORTIFY_SOURCE)
  set(label unit)
  if(arg_END_TO_END)
    set(label e2e)
    add_dependencies(${name}_test cordon)
  endif()
  add_dependencies(${label}_tests ${name}_test)
  catch_discover_tests(${name}_test TEST_PREFIX "${name}: "
                       PROPERTIES LABELS ${label} SKIP_RETURN_CODE 77 TIMEOUT 300)
endfunction()

if(CORDON_TESTS)
  add_custom_target(unit_tests)
  add_custom_target(e2e_tests)
endif()
