find_package(Boost 1.74 REQUIRED CONFIG)

cordon_library(gateway
  SOURCES
    authority.cpp
    budgets.cpp
    connection.cpp
    exchange.cpp
    filters.cpp
    gateway.cpp
    hold.cpp
    http1_session.cpp
    http2_fields.cpp
    http2_peer.cpp
    http2_session.cpp
    http_message.cpp
    loop.cpp
    monitor_link.cpp
    opening.cpp
    own_reply.cpp
    proxy.cpp
    publish.cpp
    request_check.cpp
    stream.cpp
    tls.cpp
    trusted_roots.cpp
    upstream.cpp
  PUBLIC cordon::protocols cordon::sandbox cordon::sandbox_network
  PRIVATE cordon::journal Boost::headers "${CORDON_CARES}" "${CORDON_NGHTTP2}" CordonSsl)

cordon_add_folders()

cordon_filter(cordon_gateway gateway.cordon GatewayFilter)

cordon_helper(gateway DYNAMIC SHARED_OPENSSL SOURCES main.cpp LINK cordon::gateway)
# Loading these two would add over a millisecond to a start. In a static link, GCC follows these
# flags with -Bdynamic, and the program would need a C library that nothing loads.
if(NOT CORDON_SANITIZE AND NOT CORDON_STATIC)
  target_link_options(gateway_helper PRIVATE -static-libstdc++ -static-libgcc)
endif()

cordon_test(http_run END_TO_END SOURCES budgets_run_test.cpp http2_run_test.cpp LINK cordon::world)
