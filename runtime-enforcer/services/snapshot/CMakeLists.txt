cordon_library(snapshot_service
  SOURCES capture.cpp catalog.cpp fork.cpp origin.cpp snapshot_json.cpp snapshot_service.cpp
  PUBLIC cordon::control cordon::overlay)

cordon_add_folders()
