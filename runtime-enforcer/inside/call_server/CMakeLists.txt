cordon_helper(calls
  SOURCES launch.cpp main.cpp served_call.cpp sweep.cpp ../../os/channel.cpp
          files/builtin.cpp files/reading.cpp files/writing.cpp
          ../../protocols/files/file_draft.cpp ../../protocols/files/plain_calls.cpp
          ../../protocols/files/tree_reader.cpp ../../protocols/files/tree_writer.cpp)
