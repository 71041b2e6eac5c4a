cordon_library(sandbox
  SOURCES
    channel.cpp
    command.cpp
    cover_finder.cpp
    cover_names.cpp
    cover_set.cpp
    covers.cpp
    file_view.cpp
    host.cpp
    host_sockets.cpp
    identity.cpp
    init.cpp
    landlock.cpp
    late_mounts.cpp
    launch_failure.cpp
    mount_calls.cpp
    mount_table.cpp
    pattern_trie.cpp
    policy_string.cpp
    root_fs.cpp
    sandbox.cpp
    streams.cpp
    tripwire_mounts.cpp
    user_namespaces.cpp
    view_glob.cpp
    workload.cpp
  PUBLIC cordon::os)

cordon_test(sandbox SOURCES mount_table_test.cpp host_test.cpp LINK cordon::sandbox)
cordon_test(library END_TO_END SOURCES library_run_test.cpp LINK cordon::site)

cordon_add_folders()
