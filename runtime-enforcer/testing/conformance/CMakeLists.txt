cordon_library(conformance_testing SOURCES suite.cpp table.cpp wildcards.cpp PUBLIC cordon::site)
add_dependencies(cordon_conformance_testing conformance_probe)

cordon_test(conformance END_TO_END SOURCES levels_test.cpp LINK cordon::conformance_testing)

cordon_test(shipped_policies END_TO_END SOURCES shipped_policies_test.cpp
  LINK cordon::site cordon::targets cordon::vm_testing nlohmann_json::nlohmann_json)
add_test(NAME "shipped_policies: level microvm" COMMAND shipped_policies_test "[slow]")
set_tests_properties("shipped_policies: level microvm" PROPERTIES
  LABELS slow SKIP_RETURN_CODE 77 TIMEOUT 2000)

cordon_test(jails END_TO_END SOURCES jails_test.cpp LINK cordon::conformance_testing)
add_test(NAME "guest: nsjail and systemd"
  COMMAND sh -c [[n=$(command -v nsjail); exec "$0" ${n:+--with "$n"} "$@" -- env PATH="$PATH" "$3" '[jails]']]
    "${PROJECT_SOURCE_DIR}/tools/guest" --systemd --with $<TARGET_FILE:jails_test>
    --with $<TARGET_FILE:cordon> --with $<TARGET_FILE:probe> --with $<TARGET_FILE:conformance_probe>)
set_tests_properties("guest: nsjail and systemd" PROPERTIES
  LABELS slow RESOURCE_LOCK guest SKIP_RETURN_CODE 77 TIMEOUT 2000)

cordon_test(containers END_TO_END
  SOURCES containers_test.cpp kubernetes_test.cpp scene.cpp
  LINK cordon::conformance_testing nlohmann_json::nlohmann_json)

add_test(NAME "guest: container engines"
  COMMAND "${PROJECT_SOURCE_DIR}/tools/engines" --with $<TARGET_FILE:cordon>
          --with $<TARGET_FILE:probe> --with $<TARGET_FILE:conformance_probe>
          --with $<TARGET_FILE:containers_test> -- $<TARGET_FILE:containers_test> "[engines]")
set_tests_properties("guest: container engines" PROPERTIES
  LABELS slow RESOURCE_LOCK guest SKIP_RETURN_CODE 77 TIMEOUT 2000)
