cordon_library(os
  SOURCES child.cpp event_loop.cpp host_authorities.cpp netlink.cpp shell_command.cpp wire.cpp
  PUBLIC cordon::policy)
