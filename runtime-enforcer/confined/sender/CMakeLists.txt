cordon_library(sinks
  SOURCES deliver.cpp hide_store.cpp
  PUBLIC cordon::os
  PRIVATE cordon::http_client)

cordon_helper(sender SOURCES main.cpp LINK cordon::sinks)
