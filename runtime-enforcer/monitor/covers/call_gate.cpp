#include "runtime-enforcer/monitor/covers/call_gate.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdio>

#include "runtime-enforcer/monitor/covers/replace_file.h"
#include "support/paths.h"

namespace cordon::enforcer {
namespace {

bool IsRename(const NamedCall& call) { return call.syscall.starts_with("rename"); }
bool IsExchange(const NamedCall& call) {
  return IsRename(call) && (call.flags & RENAME_EXCHANGE) != 0;
}
bool RemovesFile(const NamedCall& call) {
  return call.syscall.starts_with("unlink") && call.flags == 0;
}
bool RemovesFolder(const NamedCall& call) {
  return call.syscall == "rmdir" || (call.syscall == "unlinkat" && call.flags == AT_REMOVEDIR);
}
bool MakesFolder(const NamedCall& call) { return call.syscall.starts_with("mkdir"); }
bool Moves(Intent intent) { return intent == Intent::kRemove || intent == Intent::kReplace; }
bool WritesContent(Intent intent) { return Writes(intent) && intent <= Intent::kCreate; }

}  // namespace

mode_t CallGate::TypeOf(const std::string& path) const {
  struct stat status;
  return ::lstat(covers_.names().OnHost(path).c_str(), &status) == 0 ? status.st_mode & S_IFMT : 0;
}

llvm::Expected<GateAnswer> CallGate::Admit(const NamedCall& call) {
  if (ShadowedFiles* const shadows = covers_.shadows())
    CORDON_TRY(shadows->OnNextCall(covers_.view()));
  CORDON_ASSIGN(GateAnswer answer, AdmitFile(call, call.first));
  if (!answer.result && call.second) {
    const bool is_exception = answer.is_exception;
    CORDON_ASSIGN(answer, AdmitFile(call, *call.second));
    answer.is_exception |= is_exception && !answer.refused_by;
  }
  RecentCalls& recent = covers_.calls();
  const NamedFile& last = call.last();
  if (answer.result) return answer;

  // Even a call that opens for writing may open for reading too.
  if (call.syscall.starts_with("open") || call.syscall == "creat") recent.opens.Note(call.thread);
  if (!Writes(last.intent)) return answer;
  recent.write.Note();
  const MountStep& provider = covers_.names().ProviderOf(last.path);
  if (!provider.ShowsHostFiles() || !provider.writable) return answer;
  // The user's git never looks in a kept folder.
  if (provider.layers.empty() && !provider.is_kept && last.intent <= Intent::kReplace &&
      last.intent != Intent::kRemove)
    covers_.leftovers().NoteWrite(covers_.names().OnHost(last.path), last.exists);
  // An empty folder holds no cover, so its pin has no purpose left.
  if (RemovesFolder(call) && covers_.IsPinned(last.path))
    return GateAnswer{RemoveMountPoint(covers_.view(), last.path, AT_REMOVEDIR)};
  if (!MayCreate(last.intent)) return answer;
  // An overlay copies the host's file to link it, and `git clone` dies when it sees the new inode
  // number. After EXDEV it makes a copy itself.
  if (!provider.layers.empty() && call.syscall.starts_with("link") &&
      call.first.path.find("/objects/") != std::string::npos &&
      last.path.find("/objects/") != std::string::npos && TypeOf(call.first.path) == S_IFREG) {
    return GateAnswer{EXDEV};
  }
  if (!provider.is_folder) {
    // `mv` tries this first. The kernel's answer is the same, and it is no denial.
    if (IsRename(call) && call.flags == RENAME_NOREPLACE && call.first.exists && last.exists)
      return GateAnswer{EEXIST};
    if (IsRename(call) && call.flags == 0 && last.path == provider.target &&
        provider.kind == MountStep::Kind::kBind)
      answer.result = ReplaceMounted(covers_.view(), call.first.path, provider);
  } else if (provider.layers.empty()) {
    NoteArrival(call, call.first, last);
    if (IsExchange(call)) NoteArrival(call, last, call.first);
  }
  return answer;
}

void CallGate::NoteArrival(const NamedCall& call, const NamedFile& from, const NamedFile& to) {
  mode_t type = call.second ? TypeOf(from.path) : 0;
  if (!to.exists && MakesFolder(call) && TypeOf(ParentOf(to.path)) == S_IFDIR)
    own_.NoteFolder(to.path);
  if (!to.exists && call.syscall.starts_with("symlink")) type = S_IFLNK;
  if (type == S_IFDIR && IsRename(call)) {
    own_.NoteFolder(to.path);
    covers_.leftovers().NoteMove(covers_.names().OnHost(from.path),
                                 covers_.names().OnHost(to.path));
    own_.arriving[to.path] = InodeOf(covers_.names().OnHost(from.path));
  } else if (type == S_IFLNK) {
    const NamedCover named = covers_.names().At(to.path);
    if (named.leads_on || named.cover) own_.links.insert(to.path);
  }
}

llvm::Expected<GateAnswer> CallGate::AdmitFile(const NamedCall& call, const NamedFile& file) {
  if (file.path.empty()) return GateAnswer();
  const CoverNames& names = covers_.names();
  const NamedCover named = names.At(file.path);
  if (named.cover && Writes(file.intent)) {
    CORDON_ASSIGN(const std::optional<GateAnswer> answer, AdmitRewrite(call, file, named));
    if (answer) return *answer;
  }
  if (named.cover && named.cover->kind == MountStep::Kind::kHide)
    return AdmitHidden(call, file, named);
  if (!Writes(file.intent)) return GateAnswer();
  const MountStep& provider = names.ProviderOf(file.path);
  if (!provider.ShowsHostFiles() || !provider.writable) return GateAnswer();
  if (!provider.layers.empty()) {
    // `apply` checks an overlay's protected names, but git needs help to replace a covered config.
    if (named.cover && ReplacesConfig(call, file, *named.cover) &&
        covers_.view().IsMountPoint(file.path)) {
      return AdmitConfig(call, *named.cover);
    }
    return GateAnswer();
  }
  if (named.cover && GitFileOf(*named.cover) == GitFile::kNone) return AdmitProtected(file, named);

  // The launch pins the folders above a cover, and this pins those above a late one.
  const MountStep* const beneath = Moves(file.intent) ? names.AnyBeneath(file.path) : nullptr;
  if (beneath != nullptr && IsRename(call)) {
    const MountStep pin{
        .kind = MountStep::Kind::kPin, .target = file.path, .origin = beneath->origin};
    return GateAnswer{EBUSY, pin, file.path};
  }
  if (named.cover) return AdmitGitFile(call, file, *named.cover);
  const std::optional<MountStep> pointer =
      named.leads_on ? names.OfGitPointer(file.path) : std::nullopt;
  const auto is_folder = [&](const NamedFile& each) { return TypeOf(each.path) == S_IFDIR; };
  if (!pointer || MakesFolder(call) || is_folder(call.first) || is_folder(call.last()))
    return GateAnswer();
  // A .git file of the host's has a cover, so this one is the workload's or is empty.
  return file.intent == Intent::kRemove ? GateAnswer() : Await(*pointer, file);
}

GateAnswer CallGate::Await(const MountStep& cover, const NamedFile& file) {
  const auto [entry, is_new] = own_.names.try_emplace(cover.target, OwnName{cover});
  OwnName& name = entry->second;
  if (file.path != cover.target) return {.is_exception = true};
  const std::string on_host = covers_.names().OnHost(file.path);
  name.awaited |= file.intent == Intent::kReplace || (!file.exists && MayCreate(file.intent));
  if (is_new) {
    name.inode = InodeOf(on_host);
    covers_.watch().AddFolder(ParentOf(on_host), FolderWatch::Depth::kClosely);
  }
  if (WritesContent(file.intent) && (file.intent != Intent::kCreate || !file.exists))
    ++name.writers;
  return {.is_exception = true};
}

GateAnswer CallGate::Refuse(const MountStep& cover, const NamedFile& file) {
  const bool is_itself = file.path == cover.target;
  const bool hides = cover.kind == MountStep::Kind::kHide;
  if (file.intent == Intent::kCreate && file.exists) return {EEXIST};
  RecentCalls& recent = covers_.calls();
  if (!hides && (file.intent == Intent::kReplace || !file.exists) && recent.refused.size() < 10000)
    recent.refused[cover.target].Note();
  int error = hides && !(is_itself && file.intent == Intent::kAlter) ? EACCES : EROFS;
  if (is_itself && file.exists && Moves(file.intent)) error = EBUSY;
  return {error, cover, file.path};
}

// A hidden file that holds nothing that git's index lacks, so git may remove it for real.
bool CallGate::IsUnchangedSecret(const NamedFile& file, const NamedCover& named) const {
  const MountStep& cover = *named.cover;
  return file.path == cover.target && cover.ShowsContent() && !named.by_policy &&
         ReadPlainFile(covers_.names().OnHost(file.path)) == cover.source;
}

// Nothing unless the call is one of the two with which git rewrites a covered file of the host.
llvm::Expected<std::optional<GateAnswer>> CallGate::AdmitRewrite(const NamedCall& call,
                                                                 const NamedFile& file,
                                                                 const NamedCover& named) {
  ShadowedFiles* const shadows = covers_.shadows();
  const MountStep& cover = *named.cover;
  // If reads are not stopped, the workload could read a scratch file that should last for one call.
  const bool is_library = named.IsLibrarys();
  if (shadows == nullptr || !file.exists || (!is_library && !covers_.calls().sees_reads))
    return std::nullopt;
  if (file.intent == Intent::kCreate && call.syscall.starts_with("open") &&
      shadows->IsRemoved(file.path)) {
    using Lasts = ShadowedFiles::Lasts;
    CORDON_TRY(shadows->Create(covers_.view(), file.path,
                               is_library ? Lasts::kForTheRun : Lasts::kUntilNextCall));
    return GateAnswer{.is_exception = true, .opens_existing = true};
  }
  // The kernel would let the workload write a scratch file.
  if (shadows->Has(file.path) && !Moves(file.intent) && covers_.view().IsMountPoint(file.path))
    return Refuse(cover, file);
  if (!RemovesFile(call) || GitFileOf(cover) != GitFile::kNone ||
      file.path.find("/.git/") != std::string::npos ||
      !covers_.names().ProviderOf(file.path).writable ||
      !covers_.view().IsMountPoint(cover.target) ||
      (cover.Hides() && (!cover.ShowsContent() || IsUnchangedSecret(file, named))) ||
      !covers_.IsCheckingOut(file.path) ||
      !shadows->Remove(covers_.view(), file.path, cover.origin)) {
    return std::nullopt;
  }
  return GateAnswer{.result = 0, .is_exception = true};
}

GateAnswer CallGate::Remove(const MountStep& cover) {
  const int error = RemoveMountPoint(covers_.view(), cover.target, 0);
  if (error == 0) covers_.Forget(cover.target);
  return {.result = error, .is_exception = true};
}

GateAnswer CallGate::AdmitHidden(const NamedCall& call, const NamedFile& file,
                                 const NamedCover& named) {
  const MountStep& cover = *named.cover;
  const MountStep& provider = covers_.names().ProviderOf(file.path);
  // The workload knows this name, so watch its folder for opens, in case it races for the file.
  const std::string on_host = covers_.names().OnHost(cover.target);
  if (!covers_.names().placed().contains(cover.target) && !own_.names.contains(cover.target))
    covers_.watch().AddFolder(ParentOf(on_host), FolderWatch::Depth::kClosely);
  if (const auto own = FindAtOrAbove(own_.names, cover.target);
      own != own_.names.end() && own->second.cover.kind == cover.kind) {
    return Await(own->second.cover, file);
  }
  const bool is_itself = file.path == cover.target;
  if (InodeOf(on_host) != 0 && (provider.layers.empty() || !own_.removed.contains(cover.target))) {
    if (RemovesFile(call) && IsUnchangedSecret(file, named)) {
      if (!provider.layers.empty()) own_.removed.insert(cover.target);
      return Remove(cover);
    }
    if (!cover.ShowsContent() || Writes(file.intent)) return Refuse(cover, file);
    return {.is_exception = true};
  }
  // The workload's copies are its own, and applying an overlay checks their names.
  if (!provider.layers.empty() && (file.exists || MayCreate(file.intent)))
    return {.is_exception = !covers_.view().IsMountPoint(cover.target)};
  if (!MayCreate(file.intent) || !is_itself) return {ENOENT};
  if (!provider.writable) return {};
  if (TypeOf(ParentOf(file.path)) != S_IFDIR) return {ENOENT};
  if (own_.HasMade(named.anchor)) return Await(cover, file);
  if (!call.syscall.starts_with("open") || !covers_.IsCheckingOut(file.path))
    return Refuse(cover, file);
  covers_.Lend(cover);
  return {.is_exception = true};
}

GateAnswer CallGate::AdmitProtected(const NamedFile& file, const NamedCover& named) {
  const MountStep& cover = *named.cover;
  if (const auto own = FindAtOrAbove(own_.names, cover.target); own != own_.names.end())
    return Await(own->second.cover, file);
  if (file.path != cover.target) return {};  // The folder's mount answers, or its absence.
  if (file.exists) {
    const mode_t type = TypeOf(file.path);
    const bool is_stream = type != S_IFREG && type != S_IFDIR && type != S_IFLNK;
    return is_stream && WritesContent(file.intent) ? GateAnswer() : Refuse(cover, file);
  }
  if (!MayCreate(file.intent) || TypeOf(ParentOf(file.path)) != S_IFDIR) return {ENOENT};
  return own_.HasMade(named.anchor) ? Await(cover, file) : Refuse(cover, file);
}

llvm::Expected<GateAnswer> CallGate::AdmitGitFile(const NamedCall& call, const NamedFile& file,
                                                  const MountStep& cover) {
  const GitFile kind = GitFileOf(cover);
  const bool is_itself = file.path == cover.target;
  const bool is_hosts = !own_.names.contains(cover.target) && TypeOf(cover.target) != 0;
  if (ReplacesConfig(call, file, cover)) return AdmitConfig(call, cover);
  // Without these git runs nothing, and `git worktree remove` has to remove them.
  const bool only_points = kind == GitFile::kPointer || kind == GitFile::kCommonDir;
  if (is_hosts && is_itself && only_points && RemovesFile(call)) return Remove(cover);
  if (is_hosts) return is_itself ? Refuse(cover, file) : GateAnswer();
  if (!file.exists && (!MayCreate(file.intent) || TypeOf(ParentOf(file.path)) != S_IFDIR))
    return GateAnswer();
  const bool is_hook = kind == GitFile::kHooks && ParentOf(file.path) == cover.target &&
                       IsHookName(LeafOf(file.path));
  // Only a linked worktree has a commondir.
  const bool is_misplaced = kind == GitFile::kCommonDir && is_itself && !MakesFolder(call) &&
                            LeafOf(ParentOf(ParentOf(file.path))) != "worktrees";
  if ((is_hook || is_misplaced) && MayCreate(file.intent)) return Refuse(cover, file);
  return Await(cover, file);
}

// git writes a whole new config beside the old one, and renames it.
bool CallGate::ReplacesConfig(const NamedCall& call, const NamedFile& file,
                              const MountStep& cover) const {
  return GitFileOf(cover) == GitFile::kConfig && file.path == cover.target &&
         file.intent == Intent::kReplace && TypeOf(call.first.path) != S_IFDIR;
}

llvm::Expected<GateAnswer> CallGate::AdmitConfig(const NamedCall& call, const MountStep& cover) {
  const NamedFile& file = *call.second;
  const std::string on_host = covers_.names().OnHost(file.path);
  const bool is_hosts = file.exists && !own_.names.contains(file.path);
  const std::optional<std::string> before =
      is_hosts ? ReadPlainFile(covers_.view().Open(file.path, O_PATH | O_NOFOLLOW).get()) : "";
  const std::optional<std::string> after =
      ReadPlainFile(OpenMovable(covers_.view(), call.first.path).get());
  // `npm install` has husky set its path again and then rewrite its hooks, which are protected. It
  // gives up quietly if the first step fails, and fails the install if the second does.
  const bool is_husky =
      is_hosts && before == after && before && before->find("= .husky") != std::string::npos;
  if (!before || !after || is_husky || call.flags != 0 || (is_hosts && !covers_.can_protect()) ||
      !covers_.git().OfConfig(on_host, *before, *after).empty()) {
    if (is_hosts) covers_.calls().configs[file.path] = before.value_or("");
    return Refuse(cover, file);
  }
  if (!is_hosts) {
    const GateAnswer answer = Await(cover, file);
    own_.names.at(cover.target).vetted = after;
    return answer;
  }
  CORDON_ASSIGN(const int error, ReplaceProtected(covers_.view(), call.first.path, cover, *after));
  if (error == 0) CORDON_TRY(covers_.Journal(cover, "edited", std::nullopt, call.find_call()));
  return GateAnswer{.result = error, .is_exception = true};
}

}  // namespace cordon::enforcer
