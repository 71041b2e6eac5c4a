# Checks every #include against the table in Layers.cmake. The compiler cannot do that, because all
# libraries share one include root. Run it as: cmake -DROOT="$PWD" -P
# tools/cmake/CheckIncludes.cmake
cmake_minimum_required(VERSION 3.22)
include("${CMAKE_CURRENT_LIST_DIR}/Layers.cmake")

list(TRANSFORM CORDON_LAYERS REPLACE "/.*" "" OUTPUT_VARIABLE tops)
list(REMOVE_DUPLICATES tops)
set(files "")
foreach(top IN LISTS tops)
  file(GLOB_RECURSE found RELATIVE "${ROOT}" "${ROOT}/${top}/*.cpp" "${ROOT}/${top}/*.h")
  list(APPEND files ${found})
endforeach()
if(NOT files)
  message(FATAL_ERROR "there are no sources under '${ROOT}'")
endif()

set(directive "^ *# *include *[\"<]([^\">]+)[\">].*")
foreach(file IN LISTS files)
  cmake_path(GET file PARENT_PATH folder)
  file(STRINGS "${ROOT}/${file}" headers REGEX "${directive}")
  list(TRANSFORM headers REPLACE "${directive}" "\\1")
  foreach(header IN LISTS headers)
    if(EXISTS "${ROOT}/${folder}/${header}")
      set(header "${folder}/${header}")
    endif()
    cmake_path(NORMAL_PATH header)
    # Other headers are the system's, or generated.
    if(EXISTS "${ROOT}/${header}" AND NOT IS_DIRECTORY "${ROOT}/${header}")
      cordon_check_use("${file}" include "${header}")
    endif()
  endforeach()
endforeach()
