#include "runtime-enforcer/run/reported_run.h"

#include "runtime-enforcer/run/denial_list.h"

namespace cordon::enforcer {
namespace {

class ReportService : public Service {
 public:
  ReportService(RunReport& report, DenialList& denials) : report_(report), denials_(denials) {}

  llvm::Error Prepare(const Job& /*job*/, Setup& setup) override {
    start_ = &setup.start;
    return llvm::Error::success();
  }

  llvm::Error Begin(LiveRun& run) override {
    report_.run = run.recorder().run_id();
    report_.isolation = start_->isolation;
    report_.observed = start_->observed;
    report_.accepted_missing = start_->accepted_missing;
    return llvm::Error::success();
  }

  llvm::Error OnEvent(const audit::Event& event) override {
    denials_.Add(event);
    return llvm::Error::success();
  }

 private:
  RunReport& report_;
  DenialList& denials_;
  const audit::RunStart* start_ = nullptr;
};

}  // namespace

llvm::Expected<RunResult> RunAndReport(RunRequest request, RunReport& report) {
  DenialList denials;
  request.services.insert(request.services.begin(),
                          std::make_unique<ReportService>(report, denials));
  CORDON_ASSIGN(RunResult result, Run(std::move(request)));
  report.outcome = result.outcome;
  denials.MoveTo(report);
  return result;
}

}  // namespace cordon::enforcer
