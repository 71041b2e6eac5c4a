#include <memory>

#include "audit/export/ship.h"
#include "audit/journal/json_writer.h"
#include "audit/journal/plural.h"
#include "cli/audit/audit.h"
#include "cli/commands.h"

namespace cordon::cli::audit_ship_command {
namespace {

struct Options {
  std::string url;
  RunFlags runs;
  std::string format;
};

llvm::Error Ship(const Options& options) {
  CORDON_ASSIGN(const audit::ClickHouse server, audit::ClickHouse::FromUrl(options.url));
  CORDON_ASSIGN(const audit::RunFilter filter, options.runs.Parse());
  return AskStore([&](audit::StoreSource& source) -> llvm::Error {
    CORDON_ASSIGN(const audit::Shipment sent, audit::Ship(source, filter, server));
    std::string line;
    if (options.format == "json") {
      audit::JsonWriter json(line);
      json.BeginObject().Number("runs", sent.runs).Number("events", sent.events).EndObject();
    } else {
      line = "shipped " + audit::Plural(sent.events, "event") + " of " +
             audit::Plural(sent.runs, "run");
    }
    PrintLine(line);
    return llvm::Error::success();
  });
}

void Declare(Command& parent) {
  auto options = std::make_shared<Options>();
  Command command =
      parent.Subcommand("ship", "Send ClickHouse the events and records that it lacks");
  command.Option("--to", "URL", options->url, "http[s]://[USER@]HOST[:PORT][/DATABASE]").Required();
  options->runs.Declare(command);
  DeclareAuditFormat(command, options->format);
  Answer(command, [options] { return Ship(*options); });
}

const Registration kRegistration("audit ship", Declare);

}  // namespace
}  // namespace cordon::cli::audit_ship_command
