cordon_library(screen
  SOURCES
    escape_parser.cpp
    guardian.cpp
    output_filter.cpp
    terminal_modes.cpp
  PUBLIC cordon::os cordon::policy)

cordon_test(screen SOURCES output_filter_test.cpp LINK cordon::screen)
cordon_test(screen_run END_TO_END SOURCES screen_run_test.cpp LINK cordon::site cordon::vm_testing)
