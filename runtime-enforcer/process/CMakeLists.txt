cordon_library(process_level
  SOURCES metadata_broker.cpp process_guards.cpp process_view.cpp
  PUBLIC cordon::observe)

cordon_test(process_level END_TO_END SOURCES process_level_run_test.cpp LINK cordon::site)
