cordon_library(os
  SOURCES event_loop.cpp host_authorities.cpp netlink.cpp wire.cpp
  PUBLIC cordon::policy)

cordon_test(os SOURCES event_loop_test.cpp LINK cordon::os)
