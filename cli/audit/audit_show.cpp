#include <memory>

#include "audit/review/story_out.h"
#include "cli/audit/audit.h"
#include "cli/commands.h"
#include "runtime-enforcer/commands/learn/suggest.h"

namespace cordon::cli::audit_show_command {
namespace {

constexpr size_t kLines = 40;
constexpr size_t kAllLines = 10'000;

struct Options {
  std::string run = "last";
  bool all = false;
  bool suggest = false;
  std::string from;
  std::string format;
};

llvm::Error Show(const Options& options, audit::Source& source, const audit::RunEntry& run) {
  const bool json = options.format == "json";
  const size_t lines = options.all || json ? kAllLines : kLines;
  audit::Story story(lines);
  audit::JsonParser parser;
  CORDON_TRY(source.ForEachEvent({.runs = {.run = run.id}}, [&](std::string_view line) {
    story.Add(parser.Parse(line));
    return llvm::Error::success();
  }));
  if (json) {
    PrintLine(audit::StoryJson(run, story));
  } else {
    audit::PrintStory(run, story, lines, stdout);
  }
  std::fflush(stdout);
  if (!run.problem.empty()) source.AddProblem(run.id, run.problem);
  return llvm::Error::success();
}

llvm::Error Suggest(const Options& options) {
  if (options.all || !options.from.empty() || options.format == "json") {
    return MakeError("--suggest prints a policy, and takes no --all, --from or --format json");
  }
  return AskStore([&options](audit::StoreSource& source) {
    return source.ForEachRun({.run = options.run}, [&](const audit::RunEntry& run) -> llvm::Error {
      CORDON_ASSIGN(
          const std::string policy,
          learn::SuggestPolicy(source.index().store.root, audit::RunPaths{run.folder}.Journal()));
      std::fputs(policy.c_str(), stdout);
      return llvm::Error::success();
    });
  });
}

void Declare(Command& parent) {
  auto options = std::make_shared<Options>();
  Command command =
      parent.Subcommand("show", "Tell one run: its processes, timeline, denials and traffic");
  command.Positional("RUN", options->run, "A run's id, its start, or 'last', which is the default")
      .Flag("--all", options->all, "Print up to 10,000 lines of each list, not 40")
      .Flag("--suggest", options->suggest, "Print instead a policy that allows what was denied");
  DeclareSource(command, options->from);
  DeclareAuditFormat(command, options->format);
  Answer(command, [options] {
    if (options->suggest) return Suggest(*options);
    return Ask(options->from, [&](audit::Source& source) {
      return source.ForEachRun({.run = options->run}, [&](const audit::RunEntry& run) {
        return Show(*options, source, run);
      });
    });
  });
}

const Registration kRegistration("audit show", Declare);

}  // namespace
}  // namespace cordon::cli::audit_show_command
