# What the shims of version managers read in order to choose a program.
pass      ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR VOLTA_HOME
read      ~/.tool-versions
