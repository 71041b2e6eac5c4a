cordon_library(alerts_service
  SOURCES alerts_service.cpp outbox.cpp sender.cpp
  PUBLIC cordon::monitor
  PRIVATE cordon::alerts cordon::analysis cordon::control)

cordon_test(alerts_run END_TO_END
  SOURCES alerts_run_test.cpp LINK cordon::alerts_service cordon::sinks cordon::world)
