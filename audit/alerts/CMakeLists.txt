cordon_library(alerts SOURCES alarm.cpp baseline.cpp message.cpp PUBLIC cordon::store)

cordon_test(alerts SOURCES alerts_test.cpp LINK cordon::alerts)
