// The fuzzing subjects. Each subject gives hostile bytes to readers, and aborts if a property that
// their callers rely on does not hold. tools/fuzz drives one with libFuzzer; subjects_test.cpp
// drives most with mutations of their seeds.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cordon::fuzz {

struct Subject {
  // `folder` is its own, for readers that take a path. True if a reader accepted the bytes.
  bool (*run)(std::string_view bytes, const std::string& folder);
  std::vector<std::string> seeds;
};

Subject Policy();
Subject Bundle();
Subject Oci();
Subject Firecracker();
Subject Minijail();
Subject Gateway();
Subject Http2();
Subject Git();
Subject Mcp();
Subject Secrets();
Subject Channel();
Subject Gvisor();
Subject Reports();
Subject Calls();
Subject Control();
Subject Files();
Subject Copies();
Subject Archive();
Subject Evidence();
Subject Serve();
Subject Interpreter();

// The files under a folder of the source tree whose names end with `ending`, sorted by path.
std::vector<std::string> SourceFiles(const std::string& folder, std::string_view ending);

// Replaces the file's content, and returns `path`.
std::string Put(const std::string& path, std::string_view bytes);

}  // namespace cordon::fuzz
