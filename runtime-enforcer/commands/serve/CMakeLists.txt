# The interpreter behind `run_code` is built into the program, as one raw string.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS interpreter.py)
file(READ interpreter.py text)
file(CONFIGURE OUTPUT interpreter.inc CONTENT "R\"cordon(@text@)cordon\"\n" @ONLY)

# The readers of bytes from a client or an interpreter.
cordon_library(serve_readers
  SOURCES failure.cpp fields.cpp frame_scanner.cpp request_reader.cpp requests.cpp
  PUBLIC cordon::protocols nlohmann_json::nlohmann_json)

cordon_library(serve
  SOURCES
    call_task.cpp
    client.cpp
    client_sandboxes.cpp
    client_snapshots.cpp
    connection.cpp
    errand.cpp
    interpreter.cpp
    launcher.cpp
    pool.cpp
    served_monitor.cpp
    served_sandbox.cpp
    server.cpp
    server_socket.cpp
    task.cpp
    task_table.cpp
  PUBLIC cordon::calls cordon::serve_readers
  PRIVATE cordon::files cordon::overlay cordon::snapshots)
target_include_directories(cordon_serve PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")

cordon_test(serve END_TO_END
  SOURCES interpreter_run_test.cpp pool_run_test.cpp server_run_test.cpp tasks_run_test.cpp
  LINK cordon::journal cordon::serve_testing cordon::vm_testing cordon::world)
