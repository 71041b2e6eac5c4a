// Runs with events of every kind, and ways to ask the built `cordon` about them, for tests.
#pragma once

#include <string>
#include <vector>

#include <llvm/ADT/StringRef.h>

#include "audit/journal/json_reader.h"
#include "audit/store/sample_run.h"
#include "support/testing/process.h"
#include "support/testing/scratch.h"

namespace cordon::testing {

using Words = std::vector<std::string>;

inline const std::string kHostile =
    "=1+1\n\x1b[2J\xff</script><img src=x onerror=alert(1)>\"',%s\\";

inline audit::Event ExecEvent(int64_t pid, int64_t parent, const Words& argv) {
  return {.kind = audit::EventKind::kExec,
          .verdict = audit::EventVerdict::kAllow,
          .target = "/usr/bin/" + argv.front(),
          .pid = pid,
          .details = {{"parent", parent}, {"argv", argv}}};
}

inline audit::Event AccessEvent(audit::EventKind kind, audit::EventVerdict verdict,
                                const std::string& target, const std::string& rule,
                                std::vector<audit::Detail> details = {}) {
  return {kind, audit::Basis::kEnforced, verdict, target, 4, "/usr/bin/curl", rule,
          1,    std::move(details)};
}

inline audit::RunStart IncidentStart(const std::string& policy = "agent") {
  audit::RunStart start = SampleStart(policy);
  start.observed = {"syscall", "syscall-trap", "exec", "file-writes", "file-denied", "network"};
  start.mounts.push_back({"hide", "", "/workspace/.env", "agent.cordon:6"});
  return start;
}

// A shell runs make, which runs a compiler and a curl that looks for secrets and uploads 5,000
// bytes.
inline std::vector<audit::Event> IncidentEvents() {
  using enum audit::EventKind;
  using enum audit::EventVerdict;
  using namespace std::string_literals;
  const std::string api = "api.example.com:443";
  return {ExecEvent(2, 1, {"sh", "-c", "make test"}),
          ExecEvent(2, 1, {"make", "test"}),
          ExecEvent(3, 2, {"cc", "a.c"}),
          ExecEvent(4, 2, {"curl", "-T", "notes.txt"}),
          AccessEvent(kFile, kAllow, "/workspace/a.out", "agent.cordon:4", {{"access", "write"s}}),
          AccessEvent(kFile, kDeny, "/workspace/.env", "agent.cordon:6",
                      {{"access", "read"s}, {"reason", "hidden"s}}),
          SampleEvent("mount", kDeny, 70),
          AccessEvent(kDns, kDeny, "drop.example.net", "default", {{"type", "A"s}}),
          AccessEvent(kConnect, kAllow, api, "agent.cordon:12", {{"open", true}}),
          AccessEvent(kHttp, kAllow, api, "agent.cordon:12",
                      {{"method", "POST"s},
                       {"path", "/v1/notes"s},
                       {"status", 201},
                       {"tls", true},
                       {"bytes_out", 4000},
                       {"bytes_in", 20},
                       {"secret", "API_TOKEN"s}}),
          AccessEvent(kConnect, kAllow, api, "agent.cordon:12",
                      {{"address", "93.184.215.14"s}, {"bytes_out", 5000}, {"bytes_in", 900}}),
          AccessEvent(kConnect, kDeny, "192.0.2.7:22", "default")};
}

// One field of each line of JSON.
inline Words Column(llvm::StringRef lines, std::string_view field) {
  audit::JsonParser parser;
  Words values;
  for (; !lines.empty(); lines = lines.split('\n').second) {
    values.push_back(parser.Parse(lines.split('\n').first).Bytes(field));
  }
  return values;
}

struct AuditedStore {
  ProcessOptions Options() const {
    return {.cwd = scratch.path(), .env = {{"CORDON_HOME", store}}};
  }

  ProcessResult Audit(Words arguments) const {
    arguments.insert(arguments.begin(), "audit");
    return RunCordon(arguments, Options());
  }

  std::string RecordIncident(const std::string& policy = "agent") const {
    return RecordRun(store, IncidentEvents(), IncidentStart(policy));
  }

  Scratch scratch;
  std::string store = scratch / "store";
};

}  // namespace cordon::testing
