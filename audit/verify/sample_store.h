// A store for tests to fill, damage and verify.
#pragma once

#include <sys/wait.h>

#include <cstdio>
#include <fstream>
#include <functional>
#include <string>
#include <vector>

#include <llvm/ADT/StringExtras.h>

#include "audit/store/key_files.h"
#include "audit/store/ledger.h"
#include "audit/store/sample_run.h"
#include "audit/verify/verify.h"
#include "support/child_process.h"
#include "support/testing/scratch.h"

namespace cordon::testing {

using Lines = std::vector<std::string>;

inline void Put(const std::string& path, const std::string& bytes) { std::ofstream(path) << bytes; }

inline void Replace(const std::string& path, const std::string& from, const std::string& to) {
  std::string text = Read(path);
  Put(path, text.replace(text.find(from), from.size(), to));
}

// Returns the lines with their newlines.
inline Lines ReadLines(const std::string& path) {
  Lines lines;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) lines.push_back(line + '\n');
  return lines;
}

inline void KeepLines(const std::string& path, std::initializer_list<size_t> indexes) {
  const Lines lines = ReadLines(path);
  std::string kept;
  for (const size_t index : indexes) kept += lines.at(index);
  Put(path, kept);
}

// Calls `check` with each byte of the file changed in turn, and the index of that byte's line.
inline void ChangeEachByte(const std::string& path, const std::function<void(size_t)>& check) {
  const std::string original = Read(path);
  std::fstream file(path, std::ios::in | std::ios::out);
  size_t line = 0;
  for (size_t at = 0; at < original.size(); ++at) {
    CAPTURE(path, at);
    file.seekp(at).put(static_cast<char>(original[at] ^ (1 << at % 8))).flush();
    check(line);
    file.seekp(at).put(original[at]).flush();
    line += original[at] == '\n' ? 1 : 0;
  }
}

inline std::string Describe(const audit::Findings& findings) {
  return std::string(Name(findings.status)) + ": " + llvm::join(findings.problems, "; ");
}

// Runs `work` in a child, which exits 0 if it returns and 1 if it throws.
inline pid_t Fork(const std::function<void()>& work) {
  const auto run = [&] {
    try {
      work();
      return 0;
    } catch (const std::exception& error) {
      std::fprintf(stderr, "%s\n", error.what());
      return 1;
    }
  };
  return Must(ChildProcess::Fork(run)).Release();
}

inline int WaitFor(pid_t pid) {
  int status = -1;
  ::waitpid(pid, &status, 0);
  return status;
}

struct SampleStore {
  audit::PublicKey Key() const { return Must(audit::LoadPublicKey(paths.PublicKey())); }

  audit::Verification Check(const std::string& only = "") const {
    const audit::Catalog catalog = Must(audit::ReadCatalog(paths.root));
    return Verify(catalog, pinned ? *pinned : Key(),
                  only.empty() ? nullptr : Must(FindRun(catalog, only)), {.held = held});
  }

  // "STATUS: PROBLEMS" for a run, or for the ledger.
  std::string Report(const std::string& id) const {
    const audit::Verification result = Check();
    if (id == "ledger") return Describe(result.ledger);
    const auto run = std::ranges::find(result.runs, id, &audit::RunFindings::run);
    return Describe(result.runs.at(run - result.runs.begin()));
  }

  audit::RunPaths Folder(const std::string& id) const { return FindRunFolder(paths.root, id); }

  // Begins a run with a checkpoint after each burst of three events.
  std::unique_ptr<audit::Recorder> BeginBursts(int bursts) const {
    auto recorder = Must(audit::Recorder::Begin(paths.root, SampleStart()));
    for (int i = 0; i < bursts * 3; ++i) {
      Must(recorder->Append(SampleEvent("call" + std::to_string(i + 1))));
      if (i % 3 == 2) Must(recorder->Checkpoint());
    }
    return recorder;
  }

  void Rotate() const {
    audit::SigningKey key = Must(LoadOrCreateKey(paths));
    Must(Must(audit::LedgerWriter::Open(paths, key)).RotateKey(audit::SigningKey::Generate()));
  }

  Scratch scratch;
  audit::StorePaths paths{scratch / "store"};
  std::optional<audit::PublicKey> pinned;
  std::vector<audit::HeldCheckpoint> held;
};

}  // namespace cordon::testing
