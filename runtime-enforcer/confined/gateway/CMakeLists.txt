# Archives, because each shared library would slow every start of `cordon`.
find_library(CORDON_EVENT_CORE libevent_core.a REQUIRED)
find_package(Boost 1.74 REQUIRED CONFIG)

# What steers a sandbox's or a guest's traffic to the gateway. A guest's init links no more than this.
cordon_library(routes SOURCES capture.cpp netlink.cpp routed.cpp PUBLIC cordon::control)

cordon_library(egress
  SOURCES
    confine.cpp
    connection.cpp
    dns_message.cpp
    egress_service.cpp
    gateway.cpp
    gateway_process.cpp
    http_message.cpp
    http_session.cpp
    loop.cpp
    monitor_link.cpp
    name_server.cpp
    network_log.cpp
    opening.cpp
    openssl.cpp
    proxy.cpp
    publish.cpp
    report.cpp
    request_check.cpp
    resolver.cpp
    secrets.cpp
    socket_owner.cpp
    stream.cpp
    tls.cpp
    trust.cpp
    upstream.cpp
  PUBLIC cordon::routes
  PRIVATE cordon::journal Boost::headers "${CORDON_EVENT_CORE}" "${CORDON_CARES}" ${CMAKE_DL_LIBS})# <arpa/nameser.h> and newer <linux/nsfs.h> both define ns_type.
set_source_files_properties(dns_message.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

if(CORDON_STATIC)
  target_compile_definitions(cordon_egress PRIVATE CORDON_STATIC)
  target_link_libraries(cordon_egress PRIVATE OpenSSL::SSL)
endif()

if(CORDON_TESTS)
  add_subdirectory(testing)
endif()

cordon_test(egress_run END_TO_END
  SOURCES control_run_test.cpp hosts_run_test.cpp http_run_test.cpp trust_run_test.cpp
  LINK cordon::world)
cordon_test(egress SOURCES egress_test.cpp testing/fuzz_parsers.cpp LINK cordon::egress)
cordon_test(routed SOURCES routed_test.cpp LINK cordon::private_network)
