#include "runtime-enforcer/protocols/gvisor_checks.h"

#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include <climits>

namespace cordon::enforcer::gvisor {
namespace {

constexpr size_t kMaxSnapshots = 3;

void CutPath(std::string& path) { path.resize(std::min<size_t>(path.size(), PATH_MAX)); }

bool Check(Started& started) { return started.pid >= 0; }

bool Check(Stop& stop) {
  CutPath(stop.program);
  for (Snapshot& snapshot : stop.snapshots) {
    CutPath(snapshot.bytes);
    CutPath(snapshot.folder);
  }
  return stop.pid >= 0 && stop.snapshots.size() <= kMaxSnapshots;
}

bool Check(Executed& executed) {
  CutPath(executed.program);
  CutPath(executed.folder);
  return executed.pid >= 0 && executed.parent >= 0;
}

bool Check(SocketAnswer& answer) {
  CutPath(answer.program);
  return true;
}

bool Check(Failure& failure) { return failure.error >= 0 && failure.error <= UINT16_MAX; }

bool Check(Ended& ended) {
  return (WIFEXITED(ended.status) || WTERMSIG(ended.status) < NSIG) && ended.input_offset >= 0;
}

bool Check(FileTooLarge& /*hit*/) { return true; }
bool Check(ForkRefused& /*hit*/) { return true; }
bool Check(Suspended& /*suspended*/) { return true; }

}  // namespace

bool Vet(ToMonitor& message) {
  return std::visit([](auto& each) { return Check(each); }, message);
}

}  // namespace cordon::enforcer::gvisor
