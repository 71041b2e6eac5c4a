cordon_library(microvm
  SOURCES
    boot_cache.cpp
    caller.cpp
    firecracker.cpp
    firecracker_control.cpp
    guest_service.cpp
    guest_view.cpp
    porter_gate.cpp
    qemu.cpp
    qemu_control.cpp
    snapshot.cpp
    sparse_file.cpp
    virtual_machine.cpp
    vmm_process.cpp
  PUBLIC cordon::limits cordon::live_covers cordon::vm_channel cordon::vm_image
  PRIVATE cordon::admission cordon::egress cordon::targets cordon::vm_spec "${CORDON_LZMA}")
cordon_filter(cordon_microvm porter.cordon PorterFilter)
cordon_filter(cordon_microvm vmm.cordon VmmFilter)

cordon_test(microvm_run END_TO_END SOURCES microvm_run_test.cpp
  LINK cordon::conformance_testing cordon::vm_image cordon::vm_testing cordon::world
    nlohmann_json::nlohmann_json)
if(CORDON_TESTS)
  add_test(NAME "microvm_run: the slow cases" COMMAND microvm_run_test "[slow]")
  set_tests_properties("microvm_run: the slow cases" PROPERTIES
    LABELS slow SKIP_RETURN_CODE 77 TIMEOUT 2000)
endif()

cordon_add_folders()
