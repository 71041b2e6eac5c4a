cordon_library(os
  SOURCES callers_stream.cpp channel.cpp child_changes.cpp
          confine.cpp event_loop.cpp git.cpp helper_program.cpp
          landlock.cpp movable_folder.cpp netlink.cpp socket_holder.cpp
  PUBLIC cordon::policy)

cordon_test(os SOURCES channel_test.cpp event_loop_test.cpp LINK cordon::os)
