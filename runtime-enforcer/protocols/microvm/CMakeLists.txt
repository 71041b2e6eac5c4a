# What the monitor, the porter and the guest's init share.
cordon_library(vm_channel
  SOURCES fuse_relay.cpp guest_order.cpp name_protocol.cpp packet_link.cpp protocol.cpp stream_set.cpp
  PUBLIC cordon::monitor)
