# `cmake --install`, and the Debian packages. The helpers and the library install themselves.

# FindHelper looks in ../libexec/cordon, so these two folders are not for the builder to choose.
install(TARGETS cordon RUNTIME DESTINATION bin COMPONENT runtime)

set(share "${CMAKE_INSTALL_DATADIR}")
set(docs "${share}/doc/cordon")
install(FILES ../README.md ../CHANGELOG.md ../CONTRIBUTING.md ../SECURITY.md ../LICENSE copyright
        DESTINATION "${docs}" COMPONENT runtime)
string(REGEX MATCH "llvm-[0-9]+" llvm "${CORDON_LLVM_SUPPORT}")
foreach(package libantlr4-runtime-dev libarchive-dev libboost-dev libc-ares-dev libc6-dev
                libcli11-dev libcurl4-openssl-dev liblz4-dev liblzma-dev libncurses-dev
                libnghttp2-dev libseccomp-dev libsimdjson-dev libsodium-dev libsqlite3-dev libssl-dev libstdc++6
                libxxhash-dev libzstd-dev ${llvm}-dev nlohmann-json3-dev zlib1g-dev)
  # A release must have them all. Another build may be on a host that keeps them elsewhere.
  if(CORDON_STATIC OR EXISTS "/usr/share/doc/${package}/copyright")
    file(REAL_PATH "/usr/share/doc/${package}/copyright" file)
    install(FILES "${file}" DESTINATION "${docs}/licenses" RENAME ${package} COMPONENT runtime)
  endif()
endforeach()
install(DIRECTORY ../docs DESTINATION "${docs}" COMPONENT runtime)
install(DIRECTORY ../policies/examples ../policies/std DESTINATION "${docs}/policies" COMPONENT runtime)
install(PROGRAMS ../integrations/agent_tool.py ../integrations/get-cordon
                 ../integrations/review-policies DESTINATION "${docs}/integrations" COMPONENT runtime)
install(FILES ../integrations/github-workflow.yml ../integrations/gitlab-ci.yml
        DESTINATION "${docs}/integrations" COMPONENT runtime)
install(FILES ../grammar/Cordon.g4 ../grammar/cordon.tmLanguage.json
        DESTINATION "${docs}/grammar" COMPONENT runtime)
install(FILES completions/cordon.bash DESTINATION "${share}/bash-completion/completions"
        RENAME cordon COMPONENT runtime)
install(FILES completions/_cordon DESTINATION "${share}/zsh/site-functions" COMPONENT runtime)
install(FILES completions/cordon.fish DESTINATION "${share}/fish/vendor_completions.d"
        COMPONENT runtime)
configure_file(install.cmake.in install.cmake @ONLY)
install(SCRIPT "${CMAKE_CURRENT_BINARY_DIR}/install.cmake" COMPONENT runtime)

cordon_test(packaging END_TO_END SOURCES install_test.cpp own_files_test.cpp LINK cordon::site)
if(CORDON_TESTS)
  add_dependencies(packaging_test library)
  target_compile_definitions(packaging_test PRIVATE "CORDON_CMAKE=\"${CMAKE_COMMAND}\"")

  function(clean_root_test name)
    add_test(NAME "packaging: ${name}" COMMAND ${ARGN} WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
    set_tests_properties("packaging: ${name}" PROPERTIES
                         LABELS slow SKIP_RETURN_CODE 77 TIMEOUT 3600 RESOURCE_LOCK install)
  endfunction()
  set(tools "${PROJECT_SOURCE_DIR}/tools")
  clean_root_test("the packages work in a clean root" "${tools}/try-packages" "${PROJECT_BINARY_DIR}")
  clean_root_test("the Python and npm packages install from files and from git"
                  "${CMAKE_CURRENT_SOURCE_DIR}/sdk/try" "${PROJECT_BINARY_DIR}")
  clean_root_test("the release works on four releases of Debian" "${tools}/try-release" --build)
  clean_root_test("the release and its tests work on aarch64" "${tools}/try-aarch64")
  foreach(name bookworm trixie noble sid)
    clean_root_test("the README's commands pass on ${name}" "${tools}/try-distribution" ${name})
  endforeach()
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_DIRECTORY "${PROJECT_BINARY_DIR}/packages")
set(CPACK_PACKAGE_CONTACT "The Cordon project <cordon@example.com>" CACHE STRING
    "The packages' maintainer")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "sandbox and audit trail for AI agents")
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_PRE_BUILD_SCRIPTS "${CMAKE_CURRENT_SOURCE_DIR}/debian/stage.cmake")
set(CPACK_COMPONENTS_ALL runtime)
if(NOT CORDON_STATIC)  # The library suits only the distribution whose libraries it was built with.
  list(APPEND CPACK_COMPONENTS_ALL development)
  set(CPACK_DEBIAN_RUNTIME_PACKAGE_SHLIBDEPS ON)
endif()
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

set(CPACK_DEBIAN_RUNTIME_PACKAGE_NAME cordon)
set(CPACK_DEBIAN_RUNTIME_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_RUNTIME_PACKAGE_RECOMMENDS "ca-certificates")
set(CPACK_DEBIAN_RUNTIME_PACKAGE_SUGGESTS "git, python3, runsc")
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")  # For level microvm.
  string(APPEND CPACK_DEBIAN_RUNTIME_PACKAGE_SUGGESTS ", e2fsprogs, qemu-system-x86")
endif()
set(CPACK_DEBIAN_RUNTIME_DESCRIPTION
    "Cordon compiles a policy, runs commands under it, journals what it refused\n\
and signs a record of each run.")
file(GLOB CPACK_DEBIAN_RUNTIME_PACKAGE_CONTROL_EXTRA debian/postinst debian/prerm debian/triggers)

set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_NAME libcordon-dev)
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_DEPENDS
    "libncurses-dev, libseccomp-dev, libsimdjson-dev, libsodium-dev, libssl-dev")
set(CPACK_DEBIAN_DEVELOPMENT_DESCRIPTION
    "The policy compiler and the verifier, as a static library for C++ programs.")

set(CPACK_OUTPUT_CONFIG_FILE "${PROJECT_BINARY_DIR}/CPackConfig.cmake")
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
