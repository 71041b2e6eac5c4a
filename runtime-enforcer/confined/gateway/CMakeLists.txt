find_package(Boost 1.74 REQUIRED CONFIG)

cordon_library(gateway
  SOURCES
    connection.cpp
    gateway.cpp
    hold.cpp
    http_message.cpp
    http_session.cpp
    loop.cpp
    monitor_link.cpp
    opening.cpp
    proxy.cpp
    publish.cpp
    request_check.cpp
    stream.cpp
    tls.cpp
    upstream.cpp
  PUBLIC cordon::protocols cordon::sandbox cordon::sandbox_network
  PRIVATE cordon::journal Boost::headers "${CORDON_CARES}" CordonSsl)

cordon_add_folders()

cordon_filter(cordon_gateway gateway.cordon GatewayFilter)

cordon_helper(gateway DYNAMIC SHARED_OPENSSL SOURCES main.cpp LINK cordon::gateway)
