cordon_library(egress
  SOURCES client_settings.cpp egress_service.cpp host_authorities.cpp java_key_store.cpp
          network_log.cpp recent_connects.cpp socket_owner.cpp stand_ins.cpp trust.cpp
  PUBLIC cordon::control cordon::sandbox_network
  PRIVATE cordon::admission cordon::journal)

cordon_test(egress_run END_TO_END
  SOURCES hosts_run_test.cpp http_run_test.cpp java_run_test.cpp trust_run_test.cpp
  LINK cordon::world)
cordon_test(egress
  SOURCES egress_test.cpp network_log_test.cpp recent_connects_test.cpp
          ../../confined/gateway/testing/fuzz_parsers.cpp
  LINK cordon::egress cordon::gateway)
