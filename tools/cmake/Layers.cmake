# Which folder may use which. cordon_check_links checks every link against this table, and
# CheckIncludes.cmake checks every #include. docs/internals/architecture.md explains the layers.

# cordon_layer(FOLDER [USES path...])
# FOLDER may use itself and each path. A folder has the rights of the folders above it too.
macro(cordon_layer folder)
  cmake_parse_arguments(layer "" "" "USES" ${ARGN})
  list(APPEND CORDON_LAYERS ${folder})
  set(CORDON_LAYER_${folder} ${folder} ${layer_USES})
endmacro()

# Like cordon_layer, with names that are relative to runtime-enforcer/.
macro(cordon_enforcer_layer folder)
  cmake_parse_arguments(enforcer "" "" "USES" ${ARGN})
  list(TRANSFORM enforcer_USES PREPEND runtime-enforcer/)
  cordon_layer(runtime-enforcer/${folder} USES support compiler audit ${enforcer_USES})
endmacro()

cordon_layer(support)
cordon_layer(grammar USES support)
cordon_layer(compiler USES support grammar)
cordon_layer(audit USES support)
cordon_layer(audit/review USES compiler/policy)

cordon_enforcer_layer(os)
cordon_enforcer_layer(admission USES os)
cordon_enforcer_layer(sandbox USES os)
cordon_enforcer_layer(monitor USES os admission sandbox)
cordon_enforcer_layer(protocols USES os admission sandbox monitor)
set(trusted os admission sandbox monitor protocols)
cordon_enforcer_layer(services USES ${trusted})
cordon_enforcer_layer(levels USES ${trusted} services)
cordon_enforcer_layer(run USES ${trusted} services levels)
cordon_enforcer_layer(commands USES ${trusted} services levels run)

# Trusted code calls nothing in these two.
cordon_enforcer_layer(confined USES os sandbox protocols)
cordon_enforcer_layer(inside USES ${trusted} services)

cordon_layer(cli USES grammar ${CORDON_LAYER_runtime-enforcer/commands})
cordon_layer(library USES support compiler audit runtime-enforcer/admission)
unset(trusted)

# Tests may use anything, and only tests may use them.
set(CORDON_TEST_CODE
  "/testing/|_testing$|_test(\\.cpp)?$|/sample_[a-z]+\\.h$|^testdata/|^tools/")

# Reports an error unless `user` may use `used`. Both are paths from the root of the source tree.
function(cordon_check_use user verb used)
  if(user MATCHES "${CORDON_TEST_CODE}")
    return()
  endif()
  set(allowed "")
  foreach(layer IN LISTS CORDON_LAYERS)
    if(user MATCHES "^${layer}/")
      list(APPEND allowed ${CORDON_LAYER_${layer}})
    endif()
  endforeach()
  if(NOT allowed)
    message(SEND_ERROR " ${user} is in no layer; add its folder to tools/cmake/Layers.cmake")
    return()
  endif()
  if(NOT used MATCHES "${CORDON_TEST_CODE}")
    foreach(path IN LISTS allowed)
      if(used MATCHES "^${path}(/|$)")
        return()
      endif()
    endforeach()
  endif()
  message(SEND_ERROR " ${user} may not ${verb} ${used}; see tools/cmake/Layers.cmake")
endfunction()

# Sets `out` to FOLDER/TARGET.
function(cordon_target_path out target)
  get_target_property(folder ${target} SOURCE_DIR)
  get_target_property(name ${target} NAME)
  file(RELATIVE_PATH path "${PROJECT_SOURCE_DIR}" "${folder}/${name}")
  set(${out} "${path}" PARENT_SCOPE)
endfunction()

# Checks what each target links, in this folder and below. Call it after the last target is defined.
function(cordon_check_links)
  set(folders "${CMAKE_CURRENT_SOURCE_DIR}")
  while(folders)
    list(POP_FRONT folders folder)
    get_directory_property(below DIRECTORY "${folder}" SUBDIRECTORIES)
    list(APPEND folders ${below})
    get_directory_property(targets DIRECTORY "${folder}" BUILDSYSTEM_TARGETS)
    foreach(target IN LISTS targets)
      cordon_target_path(user ${target})
      get_target_property(links ${target} LINK_LIBRARIES)
      list(FILTER links INCLUDE REGEX "^cordon(::|_)")
      foreach(link IN LISTS links)
        if(TARGET ${link})
          cordon_target_path(used ${link})
          cordon_check_use("${user}" link "${used}")
        endif()
      endforeach()
    endforeach()
  endwhile()
endfunction()

function(cordon_add_layer_tests)
  set(here "${CMAKE_CURRENT_FUNCTION_LIST_DIR}")
  set(tree "layers: each include follows the table")
  set(checks "layers: a link or an include against the table is refused")
  add_test(NAME "${tree}"
    COMMAND "${CMAKE_COMMAND}" "-DROOT=${PROJECT_SOURCE_DIR}" -P "${here}/CheckIncludes.cmake")
  add_test(NAME "${checks}"
    COMMAND "${CMAKE_COMMAND}" "-DSCRATCH=${PROJECT_BINARY_DIR}/layers_test"
            "-DGENERATOR=${CMAKE_GENERATOR}" "-DCOMPILER=${CMAKE_C_COMPILER}"
            -P "${here}/LayersTest.cmake")
  set_tests_properties("${tree}" "${checks}" PROPERTIES LABELS unit)
endfunction()
