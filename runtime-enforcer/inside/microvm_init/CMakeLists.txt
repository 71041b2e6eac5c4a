cordon_helper(guest-init
  SOURCES guest_run.cpp host_files.cpp host_service.cpp machine.cpp main.cpp network.cpp
    saved_files.cpp
  LINK cordon::leftovers cordon::limits cordon::observe cordon::sandbox_network cordon::saved_files
    cordon::vm_channel)
# Every guest unpacks it, and every run takes its digest.
target_link_options(guest-init_helper PRIVATE -s)
