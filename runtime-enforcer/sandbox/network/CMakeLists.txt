# What steers a sandbox's or a guest's traffic to the gateway.
cordon_library(sandbox_network SOURCES capture.cpp made_up_block.cpp routed.cpp PUBLIC cordon::os)

cordon_test(routed SOURCES routed_test.cpp LINK cordon::private_network)
