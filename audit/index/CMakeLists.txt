# The archive, because each shared library slows the start of `cordon run`.
find_path(CORDON_SQLITE_INCLUDE sqlite3.h REQUIRED)
find_library(CORDON_SQLITE libsqlite3.a REQUIRED)
add_library(SQLite::Static INTERFACE IMPORTED GLOBAL)
target_include_directories(SQLite::Static INTERFACE "${CORDON_SQLITE_INCLUDE}")
target_link_libraries(SQLite::Static INTERFACE "${CORDON_SQLITE}")

find_library(CORDON_XXHASH libxxhash.a REQUIRED)

cordon_library(index
  SOURCES check.cpp database.cpp feed.cpp functions.cpp index.cpp ledger_tail.cpp
          line_cursor.cpp progress.cpp rows.cpp tables.cpp update.cpp
  PUBLIC cordon::store
  PRIVATE SQLite::Static "${CORDON_XXHASH}")

cordon_test(index SOURCES index_test.cpp LINK cordon::index)
