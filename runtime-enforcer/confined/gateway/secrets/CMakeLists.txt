target_sources(cordon_gateway PRIVATE secrets.cpp)
