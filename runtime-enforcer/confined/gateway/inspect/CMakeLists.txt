target_sources(cordon_gateway PRIVATE git_filter.cpp inspect_filter.cpp judging_filter.cpp mcp_filter.cpp)
target_link_libraries(cordon_gateway PRIVATE cordon::decompressor cordon::inspect)
