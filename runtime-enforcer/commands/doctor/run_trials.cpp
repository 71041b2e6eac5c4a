// These trials execute `cordon run`, so what they report is what a user's run would be told.
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include <llvm/ADT/StringExtras.h>

#include "audit/store/layout.h"
#include "runtime-enforcer/admission/admit/host_config.h"
#include "runtime-enforcer/admission/program_version.h"
#include "runtime-enforcer/commands/doctor/trials.h"
#include "runtime-enforcer/levels/gvisor/runsc.h"
#include "runtime-enforcer/levels/microvm/virtual_machine.h"
#include "runtime-enforcer/levels/microvm/vm_image/prepare.h"
#include "runtime-enforcer/monitor/minimum.h"
#include "support/child_process.h"
#include "support/files.h"
#include "support/folders.h"
#include "support/helpers.h"
#include "support/search_path.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

struct RunTrial {
  const char* name;
  const char* needs;  // The earlier finding that this trial depends on.
  const char* rules;
  const char* script;  // Its $0 is a file of the host that only an overlay shows.
  const char* detail;
  const char* program = nullptr;  // The runtime that the trial is for.
  const char* package = nullptr;  // How to install that runtime.
  const char* vmm = nullptr;      // For CORDON_VMM.
  const char* shell = "sh";       // The program that runs the script.
};

constexpr auto kTrials = std::to_array<RunTrial>({
    {"level-namespace", "user-namespaces", "isolation namespace", "test ! -e \"$0\"",
     "a command ran, and did not see the host's files"},
    {"level-process", "landlock", "isolation process", "! (: <\"$0\") 2>/dev/null",
     "a command ran, and could not read the host's files"},
    {"overlay", "level-namespace", "isolation namespace; mounts { overlay \"files\" at \"/w\" }",
     "rm /w/host && echo >/w/new", "a command changed a copy"},
    {"network", "level-namespace", "isolation namespace; network { allow \"example.com\" }", ":",
     "the gateway started; nothing was sent"},
    {"level-gvisor", "level-namespace", "isolation gvisor", "test ! -e \"$0\"", "a command ran",
     "runsc", gvisor::kHowToGetRunsc},
    {"firecracker", "vm-image", "isolation microvm", "test ! -e \"$0\"", "a guest ran a command",
     "firecracker", "put a release of Firecracker on PATH; without it, QEMU serves", "firecracker"},
    {"qemu", "vm-image", "isolation microvm", "test ! -e \"$0\"", "a guest ran a command",
     "qemu-system-x86_64", "install qemu-system-x86", "qemu"},
});

// The store, or the folder in which the first run will make it.
llvm::Expected<std::string> StoreOrAncestor(const std::string& store) {
  std::error_code ignored;
  std::filesystem::path folder = std::filesystem::absolute(store, ignored);
  struct stat status;
  if (::stat(folder.c_str(), &status) == 0 && status.st_uid != ::geteuid())
    return MakeError("the store " + Quoted(store) + " belongs to another user");
  while (::access(folder.c_str(), F_OK) != 0 && folder.has_relative_path())
    folder = folder.parent_path();
  return folder.string();
}

llvm::Expected<TemporaryFolder> MakeScratch(const std::string& parent) {
  return TemporaryFolder::Make(parent, ".cordon-doctor-");
}

// On the store's own file system, which decides whether an overlay can work.
llvm::Expected<std::string> TryStore(TemporaryFolder& scratch) {
  CORDON_ASSIGN(std::string store, audit::StoreLocation());
  CORDON_ASSIGN(const std::string parent, StoreOrAncestor(store));
  CORDON_ASSIGN(scratch, MakeScratch(parent));
  return store;
}

llvm::Error Execute(const RunTrial& trial, const std::string& scratch,
                    const std::vector<std::string>& missing) {
  const std::string file = scratch + "/files/host";
  CORDON_TRY(MakeDirectories(scratch + "/files", 0700));
  CORDON_TRY(ReplaceFile(file, "", 0600));
  CORDON_TRY(ReplaceFile(scratch + "/doctor.cordon",
                         std::string("policy doctor extends std.base { ") + trial.rules + " }\n",
                         0600));
  Variables variables = {{"CORDON_HOME", scratch + "/store"}};
  if (trial.vmm != nullptr) {
    CORDON_ASSIGN(const std::string store, audit::StoreLocation());
    variables.insert({{kVmFolderVariable, VmFolder(store)},
                      {kVmmVariable, trial.vmm},
                      {kSnapshotsVariable, "off"}});
  }
  CORDON_ASSIGN(const std::string cordon, FindCordon());
  std::vector<std::string> words = {cordon, "run", "-p", "doctor.cordon"};
  for (const std::string& feature : missing)
    words.insert(words.end(), {"--accept-missing", feature});
  words.insert(words.end(), {"--", trial.shell, "-c", trial.script, file});
  CORDON_ASSIGN(const Captured run,
                Capture(words, {.name = "cordon", .variables = variables, .folder = scratch},
                        {.merge_errors = true}));
  if (run.ok()) return llvm::Error::success();
  const llvm::StringRef said = llvm::StringRef(run.out).trim();
  return MakeError(said.empty() ? "the trial " + run.exit.Describe() : said.str());
}

// A run that is refused because a feature is missing is tried again without that feature.
Finding Try(const RunTrial& trial, const std::string& scratch, const Findings& earlier) {
  const auto needed = std::ranges::find(earlier, trial.needs, &Finding::name);
  if (needed->status >= Finding::Status::kMissing)
    return {trial.name, needed->status, "needs " + needed->name, needed->fix};
  Finding finding{trial.name, Finding::Status::kOk, trial.detail};
  std::vector<std::string> missing;
  while (llvm::Error error = Execute(trial, scratch, missing)) {
    const std::string said = llvm::toString(std::move(error));
    llvm::StringRef first = llvm::StringRef(said).split('\n').first;
    first.consume_front("cordon: error: ");
    first.consume_front("doctor.cordon:1: ");
    // The trial's own policy is sound, so only the host's ceiling can find errors in it.
    if (first.contains(kHostConfigPath) || said.find("policy has errors") != std::string::npos) {
      if (!missing.empty())
        return {trial.name, Finding::Status::kMissing, finding.detail,
                "ask this host's administrator: " + first.str()};
      return {trial.name, Finding::Status::kUntried,
              std::string(kHostConfigPath) + " does not admit the trial's policy",
              "try `cordon run` with a policy that it admits"};
    }
    finding = Missing(trial.name, first.str(),
                      std::string("run a policy with `") + trial.rules + "` to see more");
    const std::string feature =
        first.split("--accept-missing ").second.take_until(llvm::isSpace).str();
    if (feature.empty() || std::ranges::count(missing, feature) > 0) return finding;
    missing.push_back(feature);
    finding.status = Finding::Status::kPartial;
  }
  return finding;
}

// Like Try, and adds the runtime's version.
Finding TryRuntime(const RunTrial& trial, const std::string& scratch, const Findings& earlier) {
  if (trial.vmm != nullptr) {
    if (llvm::Error error = CheckHostOfGuests()) return Judge(trial.name, std::move(error), "", "");
  }
  llvm::Expected<std::string> said = AskVersion(trial.program);
  if (!said) {
    const std::string problem = llvm::toString(said.takeError());
    return {trial.name, Finding::Status::kMissing, problem.substr(0, problem.find('\n')),
            trial.package};
  }
  Finding finding = Try(trial, scratch, earlier);
  if (const std::string no_kvm = trial.vmm != nullptr ? WhyNoKvm() : "";
      !no_kvm.empty() && finding.detail.find("needs KVM") != std::string::npos) {
    const bool emulated = finding.status == Finding::Status::kPartial;
    const Finding cause = Missing(trial.name, no_kvm, "use a host with hardware virtualisation");
    finding.detail =
        (emulated ? "it only emulates, because " : "it needs KVM, and ") + cause.detail;
    finding.fix = cause.fix + (emulated ? ", or emulate by --accept-missing kvm" : "");
  }
  const std::string version = VersionIn(*said);
  finding.detail = "version " + (version.empty() ? "unknown" : version) + ": " + finding.detail;
  return finding;
}

// Uses the caller's python3, which may be that of an active virtual environment.
Finding TryLanguage(const std::string& scratch, const Findings& earlier) {
  const std::optional<std::string> python = FindOnPath("python3");
  if (!python) {
    return Missing("level-language", "'python3' is not on PATH",
                   "install CPython 3.9 or later, and 'RestrictedPython>=8' for it");
  }
  const std::string detail = Printable(*python) + " was refused an import; no security boundary";
  return Try({.name = "level-language",
              .needs = "ptrace",
              .rules = "isolation language",
              .script = "try: import os\nexcept ImportError: pass\nelse: raise SystemExit(1)",
              .detail = detail.c_str(),
              .shell = python->c_str()},
             scratch, earlier);
}

llvm::Expected<Finding> ExamineImage() {
  CORDON_ASSIGN(const std::string store, audit::StoreLocation());
  CORDON_ASSIGN(const PreparedImage image, RequirePrepared(VmFolder(store)));
  CORDON_TRY(VerifyPrepared(image));
  CORDON_ASSIGN(const std::string stale, WhyStale(image));
  const std::string detail =
      Printable("Linux " + image.kernel_version + ", prepared " + audit::DateOf(image.time));
  if (stale.empty()) return Finding{"vm-image", Finding::Status::kOk, detail};
  return Finding{"vm-image", Finding::Status::kPartial, detail + ", is stale: " + stale,
                 "run `cordon vm prepare --update`"};
}

Finding ReadHostConfig() {
  llvm::Expected<std::optional<HostConfig>> config = LoadHostConfig();
  const bool exists = config && config->has_value();
  return Judge("host-config", config.takeError(), exists ? kHostConfigPath : "there is none",
               "have root mend it, or remove it");
}

}  // namespace

void TryRuns(Findings& findings) {
  TemporaryFolder folder;
  if (llvm::Expected<std::string> store = TryStore(folder)) {
    findings.push_back({"store", Finding::Status::kOk, Printable(*store)});
  } else {
    findings.push_back(Missing("store", llvm::toString(store.takeError()),
                               "set CORDON_HOME to a folder of your own"));
    folder = ToOptional(MakeScratch("/tmp")).value_or(TemporaryFolder());
  }
  const std::string& scratch = folder.path();
  const std::string store_fix = findings.back().fix;
  findings.push_back(ReadHostConfig());
  llvm::Expected<Finding> image = ExamineImage();
  findings.push_back(
      image ? *image
            : Missing("vm-image", llvm::toString(image.takeError()), "run `cordon vm prepare`"));
  findings.push_back(Judge("vm-network", CheckTunDevice(), "/dev/net/tun can be opened", ""));
  for (const RunTrial& trial : kTrials) {
    const auto attempt = trial.program == nullptr ? Try : TryRuntime;
    findings.push_back(scratch.empty() ? Missing(trial.name, "needs store", store_fix)
                                       : attempt(trial, scratch, findings));
  }
  findings.push_back(scratch.empty() ? Missing("level-language", "needs store", store_fix)
                                     : TryLanguage(scratch, findings));
}

}  // namespace cordon::enforcer
