#include "runtime-enforcer/monitor/observe/exec_log.h"

#include "runtime-enforcer/os/call_mark.h"

namespace cordon::enforcer {
namespace {

constexpr size_t kMaxFoldedPrograms = 200;

}  // namespace

std::optional<pid_t> ExecLog::ParentOf(pid_t host_parent) const {
  for (pid_t ancestor = host_parent; ancestor > 1 && ancestor != init_;
       ancestor = IdsOf(ancestor).host_parent) {
    if (const auto found = executed_.find(ancestor); found != executed_.end()) return found->second;
  }
  return command_;
}

llvm::Error ExecLog::Record(pid_t process) {
  const ProcessIds ids = IdsOf(process);
  Execution execution{ProgramOf(process), ids.inside,           std::nullopt,
                      FolderOf(process),  ArgumentsOf(process), CallOf(process)};
  if (!command_) {
    command_ = ids.inside;
    init_ = ids.host_parent;
  } else if (ids.inside != command_) {
    execution.parent = ParentOf(ids.host_parent);
  }
  if (ids.inside) executed_[process] = *ids.inside;
  return Record(std::move(execution));
}

llvm::Error ExecLog::Record(Execution execution) {
  auto& [program, pid, parent, folder, arguments, call] = execution;
  audit::Event event{.kind = audit::EventKind::kExec,
                     .verdict = audit::EventVerdict::kAllow,
                     .target = program,
                     .pid = pid,
                     .program = program,
                     .call = call};
  if (parent) event.details.push_back({"parent", int64_t{*parent}});
  size_t bytes = 2 * event.target.size() + folder.size();
  for (const std::string& word : arguments.words) bytes += word.size() + 3;
  const bool has_room = budget_.Spend(bytes);
  if (!has_room) arguments.words.resize(std::min<size_t>(arguments.words.size(), 1));
  event.details.push_back({"argv", std::move(arguments.words)});
  if (arguments.cut || !has_room) event.details.push_back({"argv_cut", true});
  event.details.push_back({"cwd", std::move(folder)});
  if (has_room) return sink_(event);
  const bool told_apart = folded_.size() < kMaxFoldedPrograms || folded_.contains(event.target);
  Fold& fold = folded_[told_apart ? event.target : ""];
  return fold.Add(std::move(event), Fold::kUsual, sink_);
}

llvm::Error ExecLog::Flush() {
  for (auto& [program, fold] : folded_) CORDON_TRY(fold.Flush(sink_));
  return llvm::Error::success();
}

}  // namespace cordon::enforcer
