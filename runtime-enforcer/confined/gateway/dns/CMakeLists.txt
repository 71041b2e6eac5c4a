target_sources(cordon_gateway PRIVATE dns_message.cpp lookups.cpp name_server.cpp resolver.cpp)
# <arpa/nameser.h> and newer <linux/nsfs.h> both define ns_type.
set_source_files_properties(dns_message.cpp TARGET_DIRECTORY cordon_gateway
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

cordon_test(dns_run END_TO_END SOURCES dns_run_test.cpp LINK cordon::vm_testing cordon::world)
if(CORDON_TESTS)
  add_test(NAME "dns_run: the slow cases" COMMAND dns_run_test "[slow]")
  set_tests_properties("dns_run: the slow cases" PROPERTIES
    LABELS slow SKIP_RETURN_CODE 77 TIMEOUT 2000)
endif()
