cordon_library(format SOURCES add_rule.cpp format.cpp rewrite.cpp PUBLIC cordon::support PRIVATE cordon::syntax)

cordon_test(format SOURCES format_test.cpp LINK cordon::check cordon::format)
