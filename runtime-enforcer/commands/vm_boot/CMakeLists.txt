cordon_library(vm_boot
  SOURCES boot.cpp files_in.cpp files_out.cpp
  PUBLIC cordon::overlay cordon::targets
  PRIVATE cordon::admission cordon::changes cordon::levels cordon::vm_image)

cordon_test(vm_boot END_TO_END SOURCES boot_test.cpp
  LINK cordon::conformance_testing cordon::vm_boot cordon::vm_testing nlohmann_json::nlohmann_json)

if(CORDON_TESTS)
  add_test(NAME "guest: Firecracker" COMMAND vm_boot_test "[nested]")
  add_test(NAME "vm_boot: the slow cases of qemu" COMMAND vm_boot_test "[slow]")
  set_tests_properties("guest: Firecracker" "vm_boot: the slow cases of qemu" PROPERTIES
    LABELS slow RESOURCE_LOCK guest SKIP_RETURN_CODE 77 TIMEOUT 2000)
endif()
