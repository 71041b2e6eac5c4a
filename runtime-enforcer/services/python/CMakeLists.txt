cordon_library(python_service
  SOURCES python_command.cpp python_log.cpp python_service.cpp
  PUBLIC cordon::monitor
  PRIVATE cordon::targets)

cordon_test(python END_TO_END SOURCES python_run_test.cpp LINK cordon::conformance_testing)
