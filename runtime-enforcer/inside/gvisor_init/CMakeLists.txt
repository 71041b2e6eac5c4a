# It links no library of ours, so that it needs only the C and C++ libraries.
cordon_helper(gvisor_init
  SOURCES main.cpp start.cpp terminal_requests.cpp tracer.cpp
    ../../os/channel.cpp ../../os/wire.cpp ../../protocols/gvisor_protocol.cpp)
set_source_files_properties(../../os/wire.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
