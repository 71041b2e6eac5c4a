cordon_helper(standalone-init
  SOURCES ../microvm_init/machine.cpp guest_files.cpp guest_workload.cpp main.cpp
  LINK cordon::os cordon::sandbox cordon::targets)
target_link_options(standalone-init_helper PRIVATE -s -Wl,--gc-sections)
