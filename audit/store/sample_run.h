// Runs for tests to record.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "audit/store/layout.h"
#include "audit/store/recorder.h"
#include "support/sha256.h"
#include "support/testing/catch.h"

namespace cordon::testing {

inline audit::RunStart SampleStart(const std::string& policy = "agent") {
  return {.policy_name = policy,
          .policy_json = R"({"name":")" + policy + "\"}\n",
          .plan_digest = Sha256Hex("plan"),
          .mounts = {{"write", "/srv/project", "/workspace", "agent.cordon:4"},
                     {"tmpfs", "", "/tmp", "agent.cordon:5", /*noexec=*/true}},
          .command = {"sh", "-c", "make test"},
          .workdir = "/workspace",
          .isolation = "namespace",
          .accepted_missing = {"memory-limit"},
          .observed = {"syscall"},
          .mechanisms = {{"landlock_abi", "6"}},
          .labels = {{"team", "blue"}}};
}

inline audit::RunEnd SampleEnd() {
  return {.outcome = {.kind = audit::OutcomeKind::kExited, .status = 3},
          .resources = {1200, 3400, 5600},
          .executable = audit::ExecutableFacts{"/usr/bin/sh", Sha256Hex("sh")},
          .git = audit::GitFacts{std::string(40, 'a'), /*modified=*/true}};
}

inline audit::Event SampleEvent(const std::string& target,
                                audit::EventVerdict verdict = audit::EventVerdict::kDeny,
                                uint64_t count = 1) {
  return {.kind = audit::EventKind::kSyscall,
          .verdict = verdict,
          .target = target,
          .pid = 2,
          .program = "/usr/bin/make",
          .rule = "agent.cordon:9",
          .count = count,
          .details = {{"errno", std::string("EPERM")},
                      {"args", std::vector<std::string>{"0x0", "0x1f"}},
                      {"fix", "allow " + target}}};
}

// Returns the run's id.
inline std::string RecordRun(const std::string& store,
                             const std::vector<audit::Event>& events = {SampleEvent("mount")},
                             const audit::RunStart& start = SampleStart()) {
  const auto recorder = Must(audit::Recorder::Begin(store, start));
  for (const audit::Event& event : events) Must(recorder->Append(event));
  Must(recorder->Finish(SampleEnd()));
  return recorder->run_id();
}

inline audit::RunPaths FindRunFolder(const std::string& store, const std::string& id) {
  for (const auto& date : std::filesystem::directory_iterator(store + "/runs")) {
    if (std::filesystem::exists(date.path() / id)) return {date.path() / id};
  }
  throw std::runtime_error("no folder for run " + id);
}

}  // namespace cordon::testing
