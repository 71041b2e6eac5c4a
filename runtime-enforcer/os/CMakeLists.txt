cordon_library(os
  SOURCES channel.cpp event_loop.cpp host_authorities.cpp netlink.cpp wire.cpp
  PUBLIC cordon::policy)

cordon_test(os SOURCES event_loop_test.cpp LINK cordon::os)
set_source_files_properties(wire.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
