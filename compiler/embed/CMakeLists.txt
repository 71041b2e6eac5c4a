cordon_program(embed_filter DYNAMIC SOURCES main.cpp LINK cordon::bpf cordon::check)
