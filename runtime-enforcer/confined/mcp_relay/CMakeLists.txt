cordon_library(mcp_relay SOURCES relay.cpp PUBLIC cordon::inspect)
cordon_filter(cordon_mcp_relay relay.cordon McpRelayFilter)

cordon_helper(mcp-relay SOURCES main.cpp LINK cordon::mcp_relay)
