#include "compiler/targets/container.h"

#include <algorithm>
#include <map>

#include <llvm/ADT/StringExtras.h>

#include "compiler/targets/launch_script.h"
#include "support/files.h"
#include "support/text.h"

namespace cordon {
namespace {

using Kind = ContainerMount::Kind;

ContainerMount MountOf(const ViewMount& mount) {
  const Mount& rule = mount.rule;
  ContainerMount result{.target = mount.target,
                        .source = mount.source,
                        .writable = rule.kind == MountKind::kWrite,
                        .noexec = rule.noexec,
                        .size = rule.size,
                        .only_if_present = rule.optional && !mount.source.empty(),
                        .origin = rule.origin};
  if (rule.kind == MountKind::kTmpfs || rule.kind == MountKind::kDevice) {
    result.kind = rule.kind == MountKind::kTmpfs ? Kind::kTmpfs : Kind::kDevice;
    result.writable = true;
  } else if (rule.kind == MountKind::kFile) {
    result.kind = Kind::kFile;
    result.source = rule.content;
    result.noexec = true;
  }
  return result;
}

}  // namespace

llvm::Expected<std::vector<ContainerMount>> ContainerMounts(Emission& out, const View& view) {
  std::map<std::string, ContainerMount> mounts;
  for (const ViewMount& mount : view.mounts) {
    if (mount.target == "/") {
      return out.Refuse(mount.rule.origin, "cannot mount anything at '/'; name the folders in it");
    }
    if (mount.rule.kind == MountKind::kOverlay) {
      out.Cannot(mount.rule, Feature::kOverlay, kNoOverlay);
    }
    mounts[mount.target] = MountOf(mount);
  }
  for (const ViewPin& pin : view.pins) {
    mounts[pin.target] = {.target = pin.target,
                          .source = pin.source,
                          .writable = true,
                          .noexec = pin.noexec,
                          .only_if_present = true};
  }
  for (const ViewCover& cover : view.covers) {
    const auto [at, added] =
        mounts.try_emplace(cover.target, ContainerMount{.target = cover.target,
                                                        .source = cover.source,
                                                        .noexec = cover.noexec,
                                                        .only_if_present = cover.MayBeAbsent(),
                                                        .origin = cover.rule.origin});
    ContainerMount& mount = at->second;
    mount.writable = false;
    if (cover.rule.kind == Cover::Kind::kProtect) continue;
    if (mount.kind == Kind::kFile) {
      mount.source.clear();
      continue;
    }
    mount.kind = Kind::kMask;
    std::erase_if(mounts, [&](const auto& other) {
      return other.first != cover.target && IsWithin(other.first, cover.target);
    });
  }
  std::vector<ContainerMount> sorted;
  sorted.reserve(mounts.size());
  for (auto& [target, mount] : mounts) sorted.push_back(std::move(mount));
  return sorted;
}

void AnswerForView(Emission& out, const View& view) {
  const Policy& policy = out.policy();
  out.Enforced(Unlisted::kFiles);
  out.Enforced(Unlisted::kEnv);
  out.Enforced(policy.workdir);
  out.Enforced(policy.hostname);
  for (const EnvRule& rule : view.env) out.Enforced(rule);
  for (const ViewMount& mount : view.mounts) {
    out.Enforced(mount.rule);
    out.Enforced({mount.rule, Feature::kTmpfsSize});
  }
}

void AnswerForImage(Emission& out, const View& view) {
  out.Enforced(out.policy().user, "the id is the host's own, and owns what the workload writes");
  out.Cannot(out.policy().root, Feature::kRoot, "the value of --image would take its place");
  AddsSocketsInMounts(out, view);
}

void AddsSocketsInMounts(Emission& out, const View& view) {
  const auto shows_files = [](const ViewMount& mount) {
    return !mount.system && !mount.source.empty() && mount.rule.kind != MountKind::kSocket &&
           mount.rule.kind != MountKind::kDevice;
  };
  if (std::ranges::none_of(view.mounts, shows_files)) return;
  out.Adds("the use of any Unix socket that lies in a mounted folder",
           "a mount cannot refuse it; 'hide' such a socket");
}

std::string MakeMask(const ContainerMount& mask, const std::string& quoted_path) {
  const std::string folder = "mkdir -m 0 " + quoted_path;
  if (mask.source.empty()) return folder + "\n";
  return "if [ -d " + ShellWord(mask.source) + " ]; then " + folder + "; else (umask 777; : > " +
         quoted_path + "); fi\n";
}

std::string MakeSharedMasks(const std::string& quoted_folder) {
  return "[ -z \"$covers\" ] || (umask 777; mkdir " + quoted_folder + "/folder; : > " +
         quoted_folder + "/file)\n";
}

llvm::Expected<std::string> ImageOf(const Emission& out) {
  const std::string& image = out.options().image;
  const auto is_valid = [](char c) {
    return llvm::isAlnum(c) || std::string_view("._-/:@+[]").find(c) != std::string_view::npos;
  };
  if (image.starts_with('-') || !std::ranges::all_of(image, is_valid)) {
    return MakeError("--image: " + Quoted(image) + " is not an image's reference");
  }
  return image;
}

bool AnswerForHostCapabilities(Emission& out) {
  const uint64_t granted = GrantedCapabilities(out.policy());
  bool low_ports = false;
  out.Enforced(Unlisted::kCapabilities);
  for (const CapabilityRule& rule : out.policy().capabilities) {
    if (!rule.allow || (granted >> *CapabilityNumber(rule.name) & 1) == 0) {
      out.Enforced(rule);
    } else if (rule.name == "net_bind_service") {
      out.Enforced(rule, "by the setting " + std::string(kLowPortsSetting));
      low_ports = true;
    } else {
      out.Cannot(rule, Feature::kCapabilities,
                 "without a user namespace it would count on the host; it would be left out");
    }
  }
  return low_ports;
}

void AnswerForOpenLowPorts(Emission& out) {
  if ((GrantedCapabilities(out.policy()) >> *CapabilityNumber("net_bind_service") & 1) != 0) return;
  out.Adds("the ports below 1024 of its own loopback", "runsc asks for no capability");
  for (const CapabilityRule& rule : out.policy().capabilities) {
    if (rule.allow || rule.name != "net_bind_service") continue;
    out.Cannot(rule, Feature::kCapabilities, "runsc lets any process bind a low port");
  }
}

bool IsDnsLabel(std::string_view text) {
  const auto is_valid = [](char c) {
    return llvm::isDigit(c) || c == '-' || (c >= 'a' && c <= 'z');
  };
  return !text.empty() && text.size() <= 63 && !text.starts_with('-') && !text.ends_with('-') &&
         std::ranges::all_of(text, is_valid);
}

std::string DnsLabel(std::string_view text) {
  std::string label = llvm::StringRef(text).take_front(40).lower();
  std::ranges::replace_if(label, [](char c) { return !llvm::isAlnum(c); }, '-');
  label = llvm::StringRef(label).trim('-').str();
  return label.empty() ? "cordon" : label;
}

}  // namespace cordon
