#include <poll.h>
#include <unistd.h>

#include <memory>

#include <llvm/ADT/StringExtras.h>

#include "audit/review/coverage.h"
#include "audit/review/follow.h"
#include "cli/audit/audit.h"
#include "cli/commands.h"
#include "support/text.h"

namespace cordon::cli::audit_tail_command {
namespace {

constexpr int kPollMilliseconds = 200;

struct Options {
  QueryFlags query;
  std::string lines = "10";
  bool follow = false;
  std::string format;
};

// Returns false at once if the reader of standard output has gone.
bool Pause() {
  pollfd output{.fd = STDOUT_FILENO};
  return ::poll(&output, 1, kPollMilliseconds) <= 0;
}

class Tail {
 public:
  Tail(audit::Query query, audit::Format format)
      : query_(std::move(query)), events_(stdout, format) {}

  llvm::Error PrintLatest(audit::StoreSource& source, int64_t lines) {
    // Resolve `last` now, so that it keeps meaning the same run.
    if (!query_.runs.run.empty()) {
      CORDON_ASSIGN(query_.runs.run, source.FindRun(query_.runs.run));
    }
    CORDON_TRY(follower_.SkipToEnd(source));
    CORDON_TRY(source.ForEachLatestEvent(query_, lines, [this](auto line) { return Print(line); }));
    events_.Flush();
    CORDON_ASSIGN(const auto classes, source.Classify(query_.runs));
    PrintNotes(audit::ExplainCoverage(audit::Subjects(query_), classes));
    return llvm::Error::success();
  }

  llvm::Error PrintNew(audit::StoreSource& source) {
    CORDON_TRY(
        follower_.ForEachNewEvent(source, query_, [this](auto line) { return Print(line); }));
    events_.Flush();
    return CheckOutput();
  }

  bool IsOver() const { return !query_.runs.run.empty() && follower_.IsOver(query_.runs.run); }

 private:
  llvm::Error Print(std::string_view line) {
    events_.Add(line);
    return CheckOutput();
  }

  audit::Query query_;
  audit::EventsOut events_;
  audit::Follower follower_;
};

llvm::Error PrintTail(const Options& options) {
  int64_t lines = 0;
  if (!llvm::to_integer(options.lines, lines, 10) || lines < 0) {
    return MakeError("-n takes a number of events, not " + Quoted(options.lines));
  }
  CORDON_ASSIGN(audit::Query query, options.query.Parse());
  Tail tail(std::move(query), ParseFormat(options.format));
  const auto begin = [&](audit::StoreSource& source) -> llvm::Error {
    CORDON_TRY(tail.PrintLatest(source, lines));
    // An old run that cannot be read must not stop the watch over new ones.
    if (llvm::Error gaps = options.follow ? source.TakeProblems() : llvm::Error::success()) {
      PrintNotes({llvm::toString(std::move(gaps))});
    }
    return llvm::Error::success();
  };
  CORDON_TRY(AskStore(begin));
  while (options.follow && !tail.IsOver() && Pause()) {
    CORDON_TRY(AskStore([&tail](audit::StoreSource& source) { return tail.PrintNew(source); }));
  }
  return llvm::Error::success();
}

void Declare(Command& parent) {
  auto options = std::make_shared<Options>();
  Command command = parent.Subcommand("tail", "Print the latest events, and those that follow");
  command.Option("-n,--lines", "N", options->lines, "How many past events; 10 by default")
      .Flag("-f,--follow", options->follow, "Go on printing; with --run, until that run is over");
  options->query.Declare(command);
  DeclareRowFormat(command, options->format);
  Answer(command, [options] { return PrintTail(*options); });
}

const Registration kRegistration("audit tail", Declare);

}  // namespace
}  // namespace cordon::cli::audit_tail_command
