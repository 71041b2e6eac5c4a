// cordon snapshot: saves a detached sandbox's files, and manages what was saved.
#include <unistd.h>

#include <cstdio>
#include <memory>

#include <llvm/ADT/StringExtras.h>

#include "audit/journal/time_span.h"
#include "cli/commands.h"
#include "runtime-enforcer/commands/snapshots/roll_back.h"
#include "runtime-enforcer/commands/snapshots/snapshots.h"
#include "runtime-enforcer/os/callers_stream.h"
#include "runtime-enforcer/services/control/control_client.h"
#include "runtime-enforcer/services/snapshot/files/private_folders.h"
#include "runtime-enforcer/services/snapshot/snapshot_json.h"
#include "support/quantity.h"
#include "support/text.h"

namespace cordon::cli::snapshot_command {
namespace {

using snapshot::Summary;

struct SnapshotFlags {
  std::string run;
  std::string snapshot;
  std::vector<std::string> snapshots;
  std::string name;
  std::string before;
  std::string format = "text";
};

llvm::Error PrintLine(const std::string& line) {
  return enforcer::WriteToCaller(STDOUT_FILENO, line + "\n", "standard output");
}

llvm::Expected<std::string> ChooseRun(const std::string& word) {
  CORDON_ASSIGN(const enforcer::LiveRuns runs, enforcer::LiveRuns::Find());
  return runs.Choose(word);
}

void WarnOfUnsaved(const Summary& summary) {
  std::vector<std::string> shared;
  for (const std::string& path : summary.not_saved) {
    if (path != snapshot::kSharedMemory) shared.push_back(Quoted(path));
  }
  if (!shared.empty()) {
    std::fprintf(stderr, "cordon: a snapshot does not hold `write` mounts or `keep` folders: %s\n",
                 llvm::join(shared, ", ").c_str());
  }
}

llvm::Error Save(const SnapshotFlags& flags) {
  CORDON_ASSIGN(const std::string run, ChooseRun(flags.run));
  CORDON_ASSIGN(const Summary summary, snapshot::Save(run, flags.name));
  if (flags.format == "json") return PrintLine(snapshot::SummaryJson(summary));
  WarnOfUnsaved(summary);
  return PrintLine(summary.id);
}

std::string RoundedSize(uint64_t bytes) {
  const uint64_t unit = bytes < (10 << 20) ? 1 << 10 : 1 << 20;
  return SizeText((bytes + unit - 1) / unit * unit);
}

llvm::Error List(const SnapshotFlags& flags) {
  CORDON_ASSIGN(const std::vector<Summary> all, snapshot::List());
  constexpr const char* kRow = "%-16s  %-19.19s  %-16s  %8s  %9s  %9s  %s\n";
  if (flags.format == "text" && !all.empty())
    std::printf(kRow, "ID", "SAVED", "RUN", "FILES", "SIZE", "ADDED", "NAME");
  for (const Summary& each : all) {
    if (flags.format == "json") {
      CORDON_TRY(PrintLine(snapshot::SummaryJson(each)));
      continue;
    }
    std::printf(kRow, each.id.c_str(), Printable(each.time).c_str(), Printable(each.run).c_str(),
                std::to_string(each.files).c_str(), RoundedSize(each.bytes).c_str(),
                RoundedSize(each.new_bytes).c_str(), Printable(each.name).c_str());
  }
  return llvm::Error::success();
}

llvm::Error Remove(const SnapshotFlags& flags) {
  llvm::Error errors = llvm::Error::success();
  for (const std::string& word : flags.snapshots)
    errors = llvm::joinErrors(std::move(errors), snapshot::Remove(word));
  return errors;
}

llvm::Error Prune(const SnapshotFlags& flags) {
  audit::TimeSpan span;
  if (!flags.before.empty()) {
    CORDON_ASSIGN(span, audit::ParseTimeSpan(flags.before, audit::Now()));
  }
  CORDON_ASSIGN(const std::vector<Summary> removed, snapshot::Prune(span.begin));
  for (const Summary& each : removed) CORDON_TRY(PrintLine("removed " + each.id));
  return llvm::Error::success();
}

llvm::Error RollBack(const SnapshotFlags& flags) {
  CORDON_ASSIGN(const std::string run, ChooseRun(flags.run));
  CORDON_ASSIGN(const snapshot::RolledBack done, snapshot::RollBack(run, flags.snapshot));
  WarnOfUnsaved(done.from);
  return PrintLine(done.run);
}

llvm::Error Verify(const SnapshotFlags& flags) {
  CORDON_ASSIGN(const Summary summary, snapshot::Verify(flags.snapshot));
  return PrintLine(summary.digest);
}

void Declare(Command& root) {
  const auto flags = std::make_shared<SnapshotFlags>();
  Command group =
      root.Subcommand("snapshot", "Save a detached sandbox's files, and go back to them");
  const auto declare = [&](const char* name, const char* help, decltype(Save)* action,
                           int failure = kExitUsage) {
    Command command = group.Subcommand(name, help);
    command.Action([flags, action, failure] {
      llvm::Error error = action(*flags);
      return error ? Fail(std::move(error), failure) : kExitOk;
    });
    return command;
  };
  constexpr const char* kRun = "An id, the start of one, or `last`";
  constexpr const char* kSnapshot = "A name, an id, the start of one, or `last`";
  declare("save", "Save its overlays and private folders, and print the snapshot's id", Save)
      .Positional("RUN", flags->run, kRun)
      .Required()
      .Option("--name", "NAME", flags->name, "A name to use in place of the id")
      .Choice("--format", {"text", "json"}, flags->format, "json describes the snapshot");
  declare("rollback", "Replace a sandbox with one from a snapshot, and print its id", RollBack)
      .Positional("RUN", flags->run, kRun)
      .Required()
      .Positional("SNAPSHOT", flags->snapshot, "By default, the one that the run saved last");
  declare("list", "List the snapshots, the oldest first", List)
      .Choice("--format", {"text", "json"}, flags->format, "json is one object on each line");
  declare("verify", "Check a snapshot's files against its digest, and print that", Verify,
          kExitFinding)
      .Positional("SNAPSHOT", flags->snapshot, kSnapshot)
      .Required();
  declare("remove", "Remove snapshots; what began from them is unharmed", Remove)
      .Positionals("SNAPSHOT", flags->snapshots, kSnapshot)
      .Required();
  declare("prune", "Free the space that no snapshot or run needs any longer", Prune)
      .Option("--before", "TIME", flags->before, "Also remove older snapshots: 7d, or a date");
}

const Registration kRegistration("snapshot", Declare);

}  // namespace
}  // namespace cordon::cli::snapshot_command
