cordon_library(signing
  SOURCES bundle.cpp keys.cpp note.cpp
  PUBLIC cordon::support
  PRIVATE cordon::journal CordonSodium)

cordon_test(signing SOURCES signing_test.cpp LINK cordon::journal cordon::signing)
