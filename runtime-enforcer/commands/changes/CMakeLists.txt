cordon_library(changes
  SOURCES
    apply.cpp
    changes.cpp
    git_files.cpp
    git_folder.cpp
    ignored.cpp
    index_update.cpp
    judge.cpp
    line_diff.cpp
    listing.cpp
    merge.cpp
    patch.cpp
    quarantine.cpp
    ref_sides.cpp
    ref_updates.cpp
    renames.cpp
    repository.cpp
    review.cpp
    reviewed.cpp
  PUBLIC cordon::overlay
  PRIVATE cordon::live_covers)

cordon_test(changes SOURCES line_diff_test.cpp LINK cordon::changes)
cordon_test(changes_run END_TO_END
  SOURCES changes_run_test.cpp everyday_git_test.cpp git_run_test.cpp LINK cordon::site)
