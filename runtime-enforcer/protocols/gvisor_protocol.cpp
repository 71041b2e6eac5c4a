#include "runtime-enforcer/protocols/gvisor_protocol.h"

#include <climits>

namespace cordon::enforcer::gvisor {
namespace {

constexpr uint64_t kMaxSlots = 1024;
constexpr uint64_t kMaxSnapshots = 3;

template <typename... Numbers>
void Append(Fields& out, Numbers... numbers) {
  (out.push_back(std::to_string(static_cast<uint64_t>(numbers))), ...);
}

// A path is cut where the kernel would have refused it.
std::string ReadPath(FieldReader& in) { return in.Text().substr(0, PATH_MAX); }

}  // namespace

Fields Encode(const InitPlan& plan) {
  Fields out = {kPlan, plan.workdir, plan.filter};
  for (const auto* list : {&plan.programs, &plan.argv, &plan.env}) AppendList(out, *list);
  Append(out, plan.user, plan.group, plan.capabilities, plan.max_files, plan.max_file_size,
         plan.max_threads, plan.terminal_streams, plan.input_offset, plan.joins_output,
         plan.has_shared_memory, plan.reports_exits, plan.slots.size());
  for (const PathSlot& slot : plan.slots) Append(out, slot.syscall, slot.path, slot.folder);
  return out;
}

InitPlan ReadPlan(FieldReader& in) {
  InitPlan plan{.workdir = in.Text(), .filter = in.Text()};
  for (auto* list : {&plan.programs, &plan.argv, &plan.env}) *list = in.List();
  for (uint64_t* number :
       {&plan.user, &plan.group, &plan.capabilities, &plan.max_files, &plan.max_file_size,
        &plan.max_threads, &plan.terminal_streams, &plan.input_offset}) {
    *number = in.Number(UINT64_MAX);
  }
  plan.joins_output = in.Number(1) != 0;
  plan.has_shared_memory = in.Number(1) != 0;
  plan.reports_exits = in.Number(1) != 0;
  plan.slots.resize(in.Number(kMaxSlots));
  for (PathSlot& slot : plan.slots)
    slot = {in.Number(), in.Number(PathSlot::kNone - 1), in.Number(PathSlot::kNone)};
  return plan;
}

Fields Encode(const Stop& stop) {
  Fields out = {kStop, stop.program};
  Append(out, stop.serial, stop.cause, stop.pid, stop.syscall);
  for (const uint64_t argument : stop.args) Append(out, argument);
  Append(out, stop.snapshots.size());
  for (const Snapshot& snapshot : stop.snapshots) {
    out.insert(out.end(), {snapshot.bytes, snapshot.folder});
    Append(out, snapshot.address, snapshot.descriptor);
  }
  return out;
}

Stop ReadStop(FieldReader& in) {
  Stop stop{.program = ReadPath(in)};
  stop.serial = in.Number();
  stop.cause = static_cast<Stop::Cause>(in.Number(static_cast<int>(Stop::Cause::kThreadKilled)));
  stop.pid = in.Number(INT32_MAX);
  stop.syscall = in.Number(UINT32_MAX);
  for (uint64_t& argument : stop.args) argument = in.Number(UINT64_MAX);
  stop.snapshots.resize(in.Number(kMaxSnapshots));
  for (Snapshot& snapshot : stop.snapshots) {
    snapshot.bytes = ReadPath(in);
    snapshot.folder = ReadPath(in);
    snapshot.address = in.Number(UINT64_MAX);
    snapshot.descriptor = in.Number(UINT32_MAX);
  }
  return stop;
}

Fields Encode(const Executed& executed) {
  Fields out = Say(kExecuted, executed.pid, executed.parent);
  out.insert(out.end(), {executed.program, executed.folder, executed.arguments});
  return out;
}

Executed ReadExecuted(FieldReader& in) {
  return {in.Number(INT32_MAX), in.Number(INT32_MAX), ReadPath(in), ReadPath(in), in.Text()};
}

}  // namespace cordon::enforcer::gvisor
