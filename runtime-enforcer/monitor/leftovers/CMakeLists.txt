cordon_library(leftovers
  SOURCES amender.cpp lost_work.cpp set_id_sweep.cpp
  PUBLIC cordon::monitor cordon::observe)

cordon_test(leftovers END_TO_END
  SOURCES leftovers_run_test.cpp LINK cordon::site cordon::vm_testing)
