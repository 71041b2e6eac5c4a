find_package(Boost 1.74 REQUIRED CONFIG)

cordon_library(gateway
  SOURCES
    connection.cpp
    dns_message.cpp
    gateway.cpp
    hold.cpp
    http_message.cpp
    http_session.cpp
    loop.cpp
    monitor_link.cpp
    name_server.cpp
    opening.cpp
    proxy.cpp
    publish.cpp
    request_check.cpp
    resolver.cpp
    secrets.cpp
    stream.cpp
    tls.cpp
    upstream.cpp
  PUBLIC cordon::protocols cordon::sandbox cordon::sandbox_network
  PRIVATE cordon::journal Boost::headers "${CORDON_CARES}" CordonSsl)
# <arpa/nameser.h> and newer <linux/nsfs.h> both define ns_type.
set_source_files_properties(dns_message.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

cordon_filter(cordon_gateway gateway.cordon GatewayFilter)

cordon_helper(gateway DYNAMIC SHARED_OPENSSL SOURCES main.cpp LINK cordon::gateway)
