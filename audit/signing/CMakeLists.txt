cordon_library(signing
  SOURCES bundle.cpp keys.cpp note.cpp
  PUBLIC cordon::support
  PRIVATE cordon::journal PkgConfig::Sodium)
