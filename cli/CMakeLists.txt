# A command registers itself, so adding one is adding a file.
file(GLOB sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *.cpp)
set(tests ${sources})
list(FILTER sources EXCLUDE REGEX "_test\\.cpp$")
list(REMOVE_ITEM sources simdjson_on_demand.cpp)
list(FILTER tests INCLUDE REGEX "_test\\.cpp$")

get_property(libraries GLOBAL PROPERTY CORDON_LIBRARIES)
add_executable(cordon ${sources})
target_link_libraries(cordon PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json ${libraries})
cordon_precompile(cordon source)
cordon_unite(cordon)
set_source_files_properties(command.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)  # For CLI11.
add_dependencies(cordon helpers)
set_target_properties(cordon PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")

if(CORDON_STATIC)
  target_link_options(cordon PRIVATE -static-pie)
elseif(CORDON_FAST_START)
  # The archives' symbols stay out of the way of the libraries that are loaded later.
  target_link_options(cordon PRIVATE -static-libstdc++ -static-libgcc LINKER:--exclude-libs,ALL)
  if(simdjson_VERSION_MAJOR EQUAL 3)
    get_target_property(simdjson_file simdjson::simdjson LOCATION)
    string(REGEX MATCH "libsimdjson\\.so\\.[0-9]+" simdjson_name "${simdjson_file}")
    add_library(simdjson_on_demand OBJECT simdjson_on_demand.cpp)
    target_compile_definitions(simdjson_on_demand PRIVATE
      "CORDON_SIMDJSON_LIBRARY=\"${simdjson_name}\"")
    target_link_libraries(simdjson_on_demand PRIVATE simdjson::simdjson)
    target_link_libraries(cordon PRIVATE simdjson_on_demand ${CMAKE_DL_LIBS})
  endif()
endif()

foreach(test IN LISTS tests)
  string(REGEX REPLACE "_test\\.cpp$" "_command" name "${test}")
  cordon_test(${name} END_TO_END
    SOURCES ${test} LINK cordon::world nlohmann_json::nlohmann_json ${libraries})
endforeach()
