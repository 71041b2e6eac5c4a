# What the monitor, the porter and the guest's init share.
cordon_library(vm_channel
  SOURCES fuse_relay.cpp guest_order.cpp link.cpp protocol.cpp stream_set.cpp
  PUBLIC cordon::supervise)

cordon_library(vm_files
  SOURCES file_server.cpp node_table.cpp open_files.cpp served_tree.cpp
  PUBLIC cordon::launch)

cordon_library(microvm
  SOURCES
    boot_cache.cpp
    caller.cpp
    firecracker.cpp
    guest_service.cpp
    guest_view.cpp
    helper_filters.cpp
    program_version.cpp
    qemu.cpp
    qemu_control.cpp
    snapshot.cpp
    virtual_machine.cpp
    vmm_process.cpp
  PUBLIC cordon::limits cordon::observe cordon::vm_channel cordon::vm_image
  PRIVATE cordon::egress cordon::plan_cache cordon::targets cordon::vm_spec "${CORDON_LZMA}")

cordon_helper(vm-porter SOURCES porter/main.cpp porter/reader.cpp
  LINK cordon::vm_channel cordon::vm_files)
cordon_precompile(vm-porter_helper source)

cordon_test(microvm SOURCES microvm_test.cpp LINK cordon::vm_channel cordon::vm_files)
cordon_test(microvm_run END_TO_END SOURCES microvm_run_test.cpp
  LINK cordon::conformance_testing cordon::vm_image cordon::vm_testing cordon::world
    nlohmann_json::nlohmann_json)
if(CORDON_TESTS)
  add_test(NAME "microvm_run: the slow cases" COMMAND microvm_run_test "[slow]")
  set_tests_properties("microvm_run: the slow cases" PROPERTIES
    LABELS slow SKIP_RETURN_CODE 77 TIMEOUT 2000)
endif()
