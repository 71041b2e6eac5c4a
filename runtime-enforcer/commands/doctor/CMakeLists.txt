cordon_library(doctor
  SOURCES doctor.cpp finding.cpp kernel_trials.cpp limit_trials.cpp run_trials.cpp
  PUBLIC cordon::support
  PRIVATE cordon::admission_checks cordon::limits cordon::microvm)
