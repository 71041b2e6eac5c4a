cordon_library(git_service
  SOURCES carried_settings.cpp config_writer.cpp git_service.cpp project_folders.cpp
  PUBLIC cordon::monitor
  PRIVATE cordon::admission)

cordon_test(git_settings END_TO_END SOURCES git_settings_run_test.cpp LINK cordon::site cordon::vm_testing)
