target_sources(cordon_gateway PRIVATE dns_message.cpp name_server.cpp resolver.cpp)
# <arpa/nameser.h> and newer <linux/nsfs.h> both define ns_type.
set_source_files_properties(dns_message.cpp TARGET_DIRECTORY cordon_gateway
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
