# Shows that both checks of Layers.cmake can fail. Each case is a tree with two folders, of which
# one includes and links the other.
cmake_minimum_required(VERSION 3.22)

function(expect what error)
  execute_process(COMMAND "${CMAKE_COMMAND}" ${ARGN}
                  RESULT_VARIABLE status OUTPUT_QUIET ERROR_VARIABLE errors)
  if(error STREQUAL "")
    if(NOT status EQUAL 0)
      message(SEND_ERROR "${what} was refused:\n${errors}")
    endif()
  elseif(status EQUAL 0 OR NOT errors MATCHES "${error}")
    message(SEND_ERROR "${what} was not refused with '${error}':\n${errors}")
  endif()
endfunction()

# Folders are relative to runtime-enforcer/. An empty error means that the use is allowed.
function(try user header include_error link_error)
  set(tree "${SCRATCH}/tree")
  file(REMOVE_RECURSE "${tree}")
  set(user runtime-enforcer/${user})
  set(header runtime-enforcer/${header})
  cmake_path(GET header PARENT_PATH used)
  file(WRITE "${tree}/${header}" "")
  file(WRITE "${tree}/${used}/CMakeLists.txt" "add_library(cordon_used INTERFACE)\n"
                                              "add_library(cordon::used ALIAS cordon_used)\n")
  file(WRITE "${tree}/${user}/user.h" "#include \"${header}\"\n")
  file(WRITE "${tree}/${user}/user.c" "")
  file(WRITE "${tree}/${user}/CMakeLists.txt"
    "add_library(cordon_user user.c)\n"
    "target_link_libraries(cordon_user PRIVATE cordon::used)\n")
  file(WRITE "${tree}/CMakeLists.txt"
    "cmake_minimum_required(VERSION 3.22)\n"
    "project(Case LANGUAGES C)\n"
    "include(\"${CMAKE_CURRENT_LIST_DIR}/Layers.cmake\")\n"
    "add_subdirectory(${user})\n"
    "add_subdirectory(${used})\n"
    "cordon_check_links()\n")
  expect("an include of ${header} by ${user}" "${include_error}"
         "-DROOT=${tree}" -P "${CMAKE_CURRENT_LIST_DIR}/CheckIncludes.cmake")
  expect("a link of ${used} by ${user}" "${link_error}"
         -S "${tree}" -B "${SCRATCH}/build" -G "${GENERATOR}" "-DCMAKE_C_COMPILER=${COMPILER}")
endfunction()

file(REMOVE_RECURSE "${SCRATCH}")
set(refused "may not include" "may not link")
try(run os/a.h "" "")
try(os run/a.h ${refused})
try(levels/gvisor inside/gvisor_init/a.h ${refused})
try(confined/gateway monitor/a.h ${refused})
try(services/egress confined/gateway/a.h ${refused})
try(commands testing/a.h ${refused})
try(testing inside/a.h "" "")
try(elsewhere os/a.h "is in no layer" "is in no layer")
file(REMOVE_RECURSE "${SCRATCH}")
