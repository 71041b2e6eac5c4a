#include "tools/fuzzers/subjects.h"

#include <filesystem>
#include <fstream>
#include <set>

#include "support/files.h"

namespace cordon::fuzz {

std::vector<std::string> SourceFiles(const std::string& folder, std::string_view ending) {
  constexpr size_t kMaxBytes = 1 << 20;
  std::set<std::string> paths;
  for (const auto& entry :
       std::filesystem::recursive_directory_iterator(CORDON_SOURCE_DIR "/" + folder)) {
    if (entry.path().native().ends_with(ending)) paths.insert(entry.path());
  }
  std::vector<std::string> texts;
  texts.reserve(paths.size());
  for (const std::string& path : paths) texts.push_back(llvm::cantFail(ReadFile(path, kMaxBytes)));
  return texts;
}

std::string Put(const std::string& path, std::string_view bytes) {
  std::ofstream file(path, std::ios::binary);
  CORDON_CHECK((file << bytes).flush().good(), "the file is written");
  return path;
}

}  // namespace cordon::fuzz
