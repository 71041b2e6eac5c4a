cordon_library(overlay
  SOURCES apply.cpp change_set.cpp diff.cpp overlay_service.cpp review.cpp scan.cpp
  PUBLIC cordon::monitor)
