#include "support/testing/scratch.h"

#include <cstdint>
#include <cstdlib>
#include <filesystem>

#include "support/files.h"
#include "support/testing/catch.h"

namespace cordon::testing {

namespace fs = std::filesystem;

Scratch::Scratch() : folder_(Must(TemporaryFolder::Make(TemporaryRoot(), "cordon-test-"))) {}

std::string Scratch::Write(const std::string& name, std::string_view content) const {
  std::string path = *this / name;
  fs::create_directories(fs::path(path).parent_path());
  Must(ReplaceFile(path, content, 0644));
  return path;
}

std::string Read(const std::string& path) { return Must(ReadFile(path, SIZE_MAX)); }

std::string SourcePath(const std::string& relative) { return CORDON_SOURCE_DIR "/" + relative; }

std::optional<std::string> CorpusPath(const std::string& relative) {
  const char* const corpus = std::getenv("CORDON_CORPUS");
  if (corpus == nullptr || *corpus == '\0') return std::nullopt;
  return std::string(corpus) + "/" + relative;
}

}  // namespace cordon::testing
