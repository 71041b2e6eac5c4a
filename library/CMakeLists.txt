# libcordon.a is one object, linked from all that the two public headers need, with every other
# symbol made local. So a program may have an LLVM or an ANTLR of its own, and needs neither.

add_library(interface_objects OBJECT compiler.cpp verifier.cpp)
target_link_libraries(interface_objects
  PRIVATE cordon::admission_checks cordon::check cordon::targets cordon::verify)
cordon_precompile(interface_objects source)

# Only those that it needs: ld would take any archive that has a template that it lacks.
set(libraries admission_checks analysis bpf check grammar import journal policy signing store support
              syntax targets verify vm_spec)
list(TRANSFORM libraries PREPEND cordon::)
list(TRANSFORM libraries REPLACE "(.+)" "$<TARGET_FILE:\\1>" OUTPUT_VARIABLE archives)
list(APPEND archives "${CORDON_ANTLR_RUNTIME}" ${llvm_archives})

set(archive "${CMAKE_CURRENT_BINARY_DIR}/libcordon.a")
add_custom_command(
  OUTPUT "${archive}"
  # Groups are dissolved: the program's linker would drop those whose names it has seen.
  COMMAND "${CORDON_GNU_LD}" -r --force-group-allocation --strip-debug -o cordon.o
          "$<TARGET_OBJECTS:interface_objects>" --start-group ${archives} --end-group
  COMMAND "${CMAKE_COMMAND}" "-DNM=${CORDON_GNU_NM}" "-DOBJCOPY=${CORDON_GNU_OBJCOPY}"
          -DOBJECT=cordon.o -P "${CMAKE_CURRENT_SOURCE_DIR}/hide_symbols.cmake"
  COMMAND "${CMAKE_COMMAND}" -E rm -f "${archive}"
  COMMAND "${CMAKE_AR}" rcsD "${archive}" cordon.o
  DEPENDS hide_symbols.cmake interface_objects "$<TARGET_OBJECTS:interface_objects>" ${libraries}
  COMMENT "Linking libcordon.a"
  COMMAND_EXPAND_LISTS VERBATIM)
add_custom_target(library ALL DEPENDS "${archive}")

include(CMakePackageConfigHelpers)
set(config_folder "${CMAKE_INSTALL_LIBDIR}/cmake/Cordon")
configure_package_config_file(CordonConfig.cmake.in CordonConfig.cmake
  INSTALL_DESTINATION "${config_folder}" PATH_VARS CMAKE_INSTALL_LIBDIR CMAKE_INSTALL_INCLUDEDIR)
write_basic_package_version_file(CordonConfigVersion.cmake COMPATIBILITY SameMajorVersion)

install(FILES "${archive}" TYPE LIB COMPONENT development)
install(DIRECTORY include/cordon TYPE INCLUDE COMPONENT development)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/CordonConfig.cmake"
              "${CMAKE_CURRENT_BINARY_DIR}/CordonConfigVersion.cmake"
        DESTINATION "${config_folder}" COMPONENT development)

# So that the linter knows its flags. The packaging tests build it against an installed Cordon.
add_library(library_example OBJECT EXCLUDE_FROM_ALL example/gate.cpp)
target_include_directories(library_example PRIVATE include)
