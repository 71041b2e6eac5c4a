cordon_library(os
  SOURCES channel.cpp event_loop.cpp host_authorities.cpp netlink.cpp
  PUBLIC cordon::policy)

cordon_test(os SOURCES channel_test.cpp event_loop_test.cpp LINK cordon::os)
