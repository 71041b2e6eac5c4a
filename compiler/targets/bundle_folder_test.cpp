#include "compiler/targets/bundle_folder.h"

#include <sys/resource.h>

#include <csignal>
#include <filesystem>

#include "support/testing/catch.h"
#include "support/testing/scratch.h"

namespace cordon {
namespace {

namespace fs = std::filesystem;
using testing::ErrorText;
using testing::Has;
using testing::Must;
using testing::Scratch;

BundleFiles WithManifest(BundleFiles files) {
  std::string list;
  for (const auto& [name, content] : files) list += (list.empty() ? "\"" : ",\"") + name + "\":0";
  files["manifest.json"] = R"({"format":"cordon-bundle","files":{)" + list + "}}";
  return files;
}

// An empty folder shows as "NAME/".
BundleFiles Contents(const std::string& folder) {
  BundleFiles files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    const std::string name = entry.path().lexically_relative(folder);
    if (entry.is_regular_file()) {
      files[name] = testing::Read(entry.path());
    } else if (fs::is_empty(entry)) {
      files[name + "/"];
    }
  }
  return files;
}

TEST_CASE("a bundle replaces an earlier one and keeps other files") {
  const Scratch scratch;
  const std::string out = scratch / "deep/out";
  const BundleFiles first = WithManifest({{"a/1", "one"}, {"b/2", "two"}, {"c/3", "three"}});
  Must(WriteBundle(out + "/", first));
  CHECK(Contents(out) == first);

  scratch.Write("deep/out/b/notes", "mine");
  BundleFiles second = WithManifest({{"a/1", "new"}});
  Must(WriteBundle(out, second));
  second["b/notes"] = "mine";
  CHECK(Contents(out) == second);
}

TEST_CASE("a file that no earlier bundle wrote is never replaced") {
  const Scratch scratch;
  const std::string name = GENERATE("manifest.json", "policy.json", "bpf", "bpf/seccomp.bpf");
  scratch.Write(name, R"({"files": {"policy.json": ""}})");
  const BundleFiles before = Contents(scratch.path());
  CHECK_THAT(ErrorText(WriteBundle(scratch.path(),
                                   WithManifest({{"policy.json", ""}, {"bpf/seccomp.bpf", ""}}))),
             Has(name + "' is not part of an earlier bundle"));
  CHECK(Contents(scratch.path()) == before);
}

TEST_CASE("an earlier manifest cannot reach outside its folder") {
  const Scratch scratch;
  const std::string precious = scratch.Write("other/precious", "kept");
  scratch.Write("out/manifest.json",
                WithManifest({{"../other/precious", ""}, {precious, ""}, {"link/precious", ""}})
                    .at("manifest.json"));
  fs::create_directory_symlink("../other", scratch / "out/link");
  Must(WriteBundle(scratch / "out", WithManifest({{"a", ""}})));
  CHECK_THAT(ErrorText(WriteBundle(scratch / "out", WithManifest({{"link/new", ""}}))),
             Has("link' is not part of an earlier bundle"));
  CHECK(Contents(scratch / "other") == BundleFiles{{"precious", "kept"}});
}

TEST_CASE("a write that fails leaves the folder as it was") {
  const Scratch scratch;
  Must(WriteBundle(scratch / "old", WithManifest({{"a/1", "one"}})));
  const BundleFiles before = Contents(scratch.path());
  const BundleFiles large = WithManifest({{"a/1", "new"}, {"z", std::string(2000, 'z')}});

  rlimit usual{};
  ::getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small{1000, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ::setrlimit(RLIMIT_FSIZE, &small);
  const std::string replacing = ErrorText(WriteBundle(scratch / "old", large));
  const std::string making = ErrorText(WriteBundle(scratch / "new", large));
  ::setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);

  CHECK_THAT(replacing, Has("File too large"));
  CHECK_THAT(making, Has("File too large"));
  CHECK(Contents(scratch.path()) == before);
}

}  // namespace
}  // namespace cordon
