// The execution record: an in-toto Statement about a run's journal. The facts that are known at the
// start and at the end are also the journal's first and last lines, under the same names.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "audit/journal/journal_writer.h"
#include "audit/signing/bundle.h"
#include "audit/store/run_facts.h"

namespace cordon::audit {

inline constexpr size_t kMaxRecordBytes = size_t{128} << 20;

std::string_view Name(OutcomeKind kind);

// These return JSON members, in the form that JsonWriter::Members takes. The first adds the user
// and the host.
std::string StartFacts(const RunStart& start, const std::string& policy_digest);
std::string EndFacts(const RunEnd& end, const EventCounts& counts);
std::string ReloadFacts(const PolicyReload& reload, const std::string& policy_digest);
std::string CallFacts(const CallStart& call);
std::string OutcomeFacts(const Outcome& outcome);

// The content of a run's changes.jsonl, whose SHA-256 the record holds.
std::string FormatChanges(const std::vector<ChangeFacts>& changes);

struct PolicyInForce {
  std::string name;
  std::string digest;
  uint64_t seq = 0;  // The `seq` of the event from which the policy applied.
  std::string since;
};

struct RecordParts {
  std::string_view run;
  std::string_view started;
  std::string_view finished;
  std::string_view start_facts;
  std::string_view end_facts;
  std::span<const PolicyInForce> policies;
  uint64_t checkpoints = 0;
};

std::string FormatStatement(const RecordParts& parts, const JournalWriter& journal);

// What a record says of the files around it. Digests are in hex.
struct ExecutionRecord {
  std::string run;
  std::string finished;
  std::string policy_digest;
  std::string journal_root;
  uint64_t journal_events = 0;
  uint64_t checkpoints = 0;
  std::vector<std::string> policies;  // Every policy that was in force.
  std::string changes_digest;         // Empty if the run had no overlay.
};

llvm::Expected<ExecutionRecord> ParseRecord(const VerifiedStatement& statement);

}  // namespace cordon::audit
