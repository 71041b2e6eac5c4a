cordon_library(support
  SOURCES accounts.cpp error.cpp files.cpp helpers.cpp quantity.cpp sha256.cpp target_glob.cpp
          text.cpp trust_store.cpp
          child_process.cpp folders.cpp installation.cpp own_installation.cpp paths.cpp search_path.cpp
  PUBLIC LLVM::Support
  PRIVATE CordonCrypto)
target_compile_definitions(cordon_support INTERFACE CORDON_VERSION="${PROJECT_VERSION}")

if(CORDON_TESTS)
  add_subdirectory(testing)
endif()

cordon_test(support SOURCES files_test.cpp quantity_test.cpp sha256_test.cpp target_glob_test.cpp text_test.cpp
                    child_process_test.cpp folders_test.cpp installation_test.cpp packing_test.cpp paths_test.cpp
            LINK cordon::support)
