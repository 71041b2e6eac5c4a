cordon_helper(calls SOURCES main.cpp sweep.cpp ../../os/channel.cpp)
