if(NOT CORDON_TESTS)
  return()
endif()

cordon_library(conformance_testing SOURCES suite.cpp table.cpp PUBLIC cordon::site)
add_dependencies(cordon_conformance_testing conformance_probe)

cordon_test(conformance END_TO_END SOURCES levels_test.cpp LINK cordon::conformance_testing)
