#include <memory>

#include "audit/store/key_files.h"
#include "audit/verify/run_bundle.h"
#include "cli/audit/audit.h"
#include "cli/audit/audit_evidence.h"
#include "cli/commands.h"
#include "support/text.h"

namespace cordon::cli::audit_bundle_command {
namespace {

using audit::Trust;

struct Options {
  std::string run;
  std::string output;
  std::vector<std::string> checkpoints;
};

llvm::Expected<int> Bundle(const Options& options) {
  CORDON_ASSIGN(const auto held, ReadHeld(options.checkpoints));
  CORDON_ASSIGN(const audit::Catalog catalog, ReadOwnCatalog());
  CORDON_ASSIGN(const audit::CatalogRun* const run, FindRun(catalog, options.run));
  CORDON_ASSIGN(const audit::PublicKey key, audit::LoadPublicKey(catalog.store.PublicKey()));
  const audit::Verification result = Verify(catalog, key, run, {.held = held});
  const audit::RunFindings& findings = result.runs.back();
  const std::string subject = "run " + run->id;
  if (result.Worst() > Trust::kUnfinished || findings.signed_events == 0) {
    const bool own_fault = result.ledger.status != Trust::kFailed;
    return Fail(MakeError("no bundle was made; " + (own_fault ? Describe(subject, findings)
                                                              : Describe("ledger", result.ledger))),
                kExitFinding);
  }
  CORDON_TRY(WriteRunBundle(catalog, *run, held, options.output));
  if (findings.status != Trust::kVerified) PrintLine(Describe(subject, findings));
  PrintLine("wrote " + subject + " to " + Quoted(options.output) + "; it verifies with key " +
            key.Id().substr(0, 16) + ", which 'cordon key show' prints");
  return kExitOk;
}

void Declare(Command& parent) {
  auto options = std::make_shared<Options>();
  parent.Subcommand("bundle", "Copy one run's evidence, to be verified on another machine")
      .Positional("RUN", options->run, "A run's id, its start, or 'last'")
      .Required()
      .Option("-o,--output", "DIR", options->output, "The folder to make")
      .Required()
      .Repeated("--checkpoint", "FILE", options->checkpoints,
                "Also prove that the ledger grew from the checkpoints in this file")
      .Action([options] { return StatusOf(Bundle(*options)); });
}

const Registration kRegistration("audit bundle", Declare);

}  // namespace
}  // namespace cordon::cli::audit_bundle_command
