cordon_library(os
  SOURCES event_loop.cpp host_authorities.cpp netlink.cpp wire.cpp
  PUBLIC cordon::policy)
