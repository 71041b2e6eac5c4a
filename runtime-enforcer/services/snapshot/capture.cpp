#include "runtime-enforcer/services/snapshot/capture.h"

#include <fcntl.h>
#include <poll.h>

#include <array>
#include <csignal>
#include <list>

#include "audit/store/layout.h"
#include "runtime-enforcer/services/snapshot/fork.h"
#include "runtime-enforcer/services/snapshot/snapshot_json.h"
#include "support/child_process.h"
#include "support/files.h"
#include "support/folders.h"
#include "support/packing.h"
#include "support/paths.h"
#include "support/sha256.h"
#include "support/text.h"

namespace cordon::snapshot {
namespace {

using enforcer::MountStep;

template <typename... T>
bool Recall(int file, T&... values) {
  ::lseek(file, 0, SEEK_SET);
  return Unpack(ToOptional(ReadAll(file, SIZE_MAX / 2, "")).value_or(""), values...);
}

template <typename... T>
llvm::Error Memorise(int file, const T&... values) {
  if (::ftruncate(file, 0) != 0 || ::lseek(file, 0, SEEK_SET) != 0)
    return SysError("write", "a file in memory");
  return WriteAll(file, Pack(values...), "a file in memory");
}

class Capturer {
 public:
  explicit Capturer(const CaptureJob& job) : job_(job) {}

  llvm::Expected<Snapshot> Run() {
    if (!Recall(job_.memory, known_)) known_.clear();
    CORDON_TRY(ListPrivateFolders());
    CORDON_TRY(ListOverlays());
    CORDON_TRY(Memorise(job_.memory, known_));
    for (const MountStep& step : job_.steps) {
      const auto found = files_.find(step.target);
      if (found == files_.end()) continue;
      if (step.layers.empty() ? !found->second.empty() : has_overlays_)
        CORDON_TRY(SaveFolder(step, found->second));
    }
    snapshot_.summary.digest = Hex(digest_.Finish());
    if (has_overlays_) {
      CORDON_TRY(MakeDirectories(job_.work + "/snapshot/overlays", audit::kFolderMode));
      CORDON_TRY(overlay::ShareStart(job_.changes, job_.work + "/snapshot/overlays"));
    }
    return std::move(snapshot_);
  }

 private:
  static Ground GroundOf(const MountStep& step) {
    return step.layers.empty() ? Ground::kNothing : Ground::kHost;
  }

  llvm::Expected<const Layers*> LayersIn(const Snapshot& snapshot, const MountStep& step) {
    const SavedFolder* const folder = snapshot.Find(step.target);
    CORDON_ASSIGN(Layers layers,
                  Layers::Read(job_.catalog.store(),
                               folder != nullptr ? folder->layers : LayerIds(), GroundOf(step)));
    return &layers_.emplace_back(std::move(layers));
  }

  // Adds what the workload sees beneath its own writes.
  llvm::Error Complete(const MountStep& step, const Tree& written) {
    Tree beneath;
    if (!step.saved_layers.empty()) {
      CORDON_ASSIGN(const Layers* const layers, LayersIn(job_.origin, step));
      beneath = layers->Whole();
    }
    files_[step.target] = Stack(std::move(beneath), written, GroundOf(step));
    return llvm::Error::success();
  }

  llvm::Error ListPrivateFolders() {
    if (job_.archive >= 0) return ListGuestsFolders();
    CORDON_ASSIGN(const Folders written, job_.private_folders.List(known_));
    for (const MountStep& step : job_.steps) {
      if (IsPrivateFolder(step)) CORDON_TRY(Complete(step, written.at(step.target)));
    }
    return llvm::Error::success();
  }

  llvm::Error ListGuestsFolders() {
    Folders previous;
    for (const MountStep& step : job_.steps) {
      if (!IsPrivateFolder(step)) continue;
      CORDON_ASSIGN(const Layers* const layers, LayersIn(job_.previous, step));
      previous[step.target] = layers->Whole();
    }
    CORDON_ASSIGN(Folders sent, ReadArchive(job_.archive, ContentsOf(previous)));
    uint64_t room = job_.guest_bytes;
    for (const auto& [target, tree] : previous) {
      const uint64_t bytes = BytesOf(files_[target] = std::move(sent[target]));
      if (bytes > room) return MakeError("the guest lists more files than its memory can hold");
      room -= bytes;
    }
    return llvm::Error::success();
  }

  llvm::Error ListOverlays() {
    for (const MountStep& step : job_.steps) {
      if (step.layers.empty()) continue;
      const std::string path = ChildOf(job_.changes, LeafOf(step.layers)) + "/upper";
      const UniqueFd& upper =
          uppers_.emplace_back(OpenStrictly(AT_FDCWD, path.c_str(), O_PATH | O_DIRECTORY));
      if (!upper) return SysError("open", path);
      CORDON_ASSIGN(const Tree written,
                    Walk(upper.get(),
                         {.name = step.target, .is_layer = true, .known = &known_[step.target]}));
      CORDON_TRY(Complete(step, written));
      has_overlays_ |= !files_[step.target].empty();
    }
    return llvm::Error::success();
  }

  llvm::Error SaveFolder(const MountStep& step, const Tree& files) {
    const std::set<std::string> points = MountPointsIn(step, job_.steps);
    SavedFolder& folder = snapshot_.folders.emplace_back(
        SavedFolder{step.target, step.source, {}, BytesOf(files), {points.begin(), points.end()}});
    if (folder.is_overlay() && IsWithin(job_.catalog.store(), folder.source)) {
      return MakeError("the store lies inside the overlay of " + Quoted(folder.source) +
                       ", so no sandbox could start from the snapshot; set CORDON_HOME elsewhere");
    }
    CORDON_TRY(CheckSize(folder, step));
    CORDON_ASSIGN(const Layers* const previous, LayersIn(job_.previous, step));
    CORDON_ASSIGN(Layers::Growth growth, previous->Grow(files, job_.work, step.target));
    folder.layers = std::move(growth.ids);
    digest_.Add(DescribeFolder(folder, growth.whole));
    Summary& summary = snapshot_.summary;
    summary.files += growth.whole.size();
    summary.bytes += folder.bytes;
    summary.new_files += growth.new_files;
    summary.new_bytes += growth.new_bytes;
    return llvm::Error::success();
  }

  const CaptureJob& job_;
  PrivateFolders::Known known_;
  std::list<Layers> layers_;  // The trees borrow from these, and from `uppers_`.
  std::list<UniqueFd> uppers_;
  Folders files_;
  bool has_overlays_ = false;
  Sha256Stream digest_;
  Snapshot snapshot_;
};

}  // namespace

llvm::Expected<Snapshot> CaptureFiles(const CaptureJob& job) {
  CORDON_ASSIGN(const UniqueFd result, MemoryFile());
  const auto capture = [&] {
    OverrideOwnModes();
    llvm::Expected<Snapshot> snapshot = Capturer(job).Run();
    const std::string text = snapshot ? FormatSnapshot(*snapshot) : "";
    return llvm::errorToBool(Memorise(result.get(), text, llvm::toString(snapshot.takeError())));
  };
  CORDON_ASSIGN(ChildProcess child,
                ChildProcess::Fork(capture, {.keep_signals = true, .death_signal = SIGKILL}));
  std::array<pollfd, 2> ends = {{{child.pidfd(), POLLIN}, {job.caller, POLLRDHUP}}};
  while (::poll(ends.data(), ends.size(), -1) < 0 && errno == EINTR) {
  }
  if (ends[1].revents != 0) return MakeError("the caller has gone");
  CORDON_ASSIGN(const ChildExit exit, child.Wait());
  std::string text;
  std::string failure;
  if (!exit.ok() || !Recall(result.get(), text, failure))
    return MakeError("the process that copies the files " + exit.Describe());
  std::optional<Snapshot> snapshot = ParseSnapshot(text);
  if (!snapshot) return MakeError(failure);
  return std::move(*snapshot);
}

}  // namespace cordon::snapshot
