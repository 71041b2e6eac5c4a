cordon_library(learn
  SOURCES draft.cpp draft_text.cpp exposure.cpp fixes.cpp learn.cpp round.cpp suggest.cpp tries.cpp
  PUBLIC cordon::store
  PRIVATE cordon::check cordon::format cordon::overlay cordon::report cordon::review cordon::starter
          cordon::syntax cordon::verify)

cordon_test(learn_network END_TO_END SOURCES network_run_test.cpp LINK cordon::world)
