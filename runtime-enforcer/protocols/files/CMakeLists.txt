# The call server compiles these files too.
cordon_library(file_trees SOURCES file_draft.cpp plain_calls.cpp tree_reader.cpp tree_writer.cpp)
