# It links no library of ours, so that it needs only the C and C++ libraries.
cordon_helper(gvisor_init
  SOURCES main.cpp start.cpp terminal_requests.cpp tracer.cpp ../../os/channel.cpp
          ../../os/child_changes.cpp ../../os/socket_holder.cpp)
