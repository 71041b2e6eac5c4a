#include "compiler/targets/launch_script.h"

#include <algorithm>

#include <llvm/ADT/StringExtras.h>

#include "support/files.h"
#include "support/text.h"

namespace cordon {
namespace {

std::string OrDie(const Origin& origin, const std::string& message) {
  return " ||\n  die " + ShellWord(Printable(origin.ToString()) + ": " + message) + "\n";
}

std::string Exists(const std::string& path) { return "[ -e " + ShellWord(path) + " ]"; }

constexpr std::string_view kShows =
    R"sh(# shows SOURCE TARGET: whether that mount shows $path or a part of it, and where.
shows() {
  case $path/ in "${1%/}"/*) seen=${2%/}${path#"${1%/}"} && return ;; esac
  case $1/ in "$path"/*) seen=$2 ;; *) return 1 ;; esac
}
)sh";

// The view compares paths as text, so it misses a mount whose source leads to a covered path
// through a symbolic link, as /bin does to /usr/bin.
std::string SecondNameChecks(const View& view) {
  if (view.covered_on_host.empty()) return "";
  const auto beneath = [](const std::string& path) {
    return ShellWord(path == "/" ? path : path + "/") + "*";
  };
  std::string script(kShows);
  script += "covered() {\n  case $2:$seen/ in\n";
  for (const ViewCover& cover : view.covers) {
    script += (cover.rule.kind == Cover::Kind::kHide ? "    hide:" + beneath(cover.target) + " | "
                                                     : "    ") +
              "protect:" + beneath(cover.target) + ") ;;\n";
  }
  script += R"sh(    *) die "$1: a link on the host also shows it at '$seen'; $2 that too" ;;
  esac
}
)sh";
  std::string tests;
  int count = 0;
  for (const ViewMount& mount : view.mounts) {
    if (mount.source.empty()) continue;
    const std::string real = "real" + std::to_string(++count);
    script += real + "=$(realpath -m -- " + ShellWord(mount.source) + ")\n";
    tests += mount.rule.kind == MountKind::kWrite ? "  " : "  [ \"$2\" = protect ] || ";
    tests += "! shows \"$" + real + "\" " + ShellWord(mount.target) + " || ";
    for (const ViewMount& inner : view.mounts) {  // What lies beneath another mount is not seen.
      if (&inner == &mount || !IsWithin(inner.target, mount.target)) continue;
      tests += "case $seen/ in " + beneath(inner.target) + ") ;; *) false ;; esac || ";
    }
    tests += "covered \"$@\"\n";
  }
  script +=
      "everywhere() {\n  [ -e \"$3\" ] || return 0\n  path=$(realpath -- \"$3\")\n" + tests + "}\n";
  for (const auto& [rule, path] : view.covered_on_host) {
    script += "everywhere " + ShellWord(Printable(rule.origin.ToString())) +
              (rule.kind == Cover::Kind::kHide ? " hide " : " protect ") + ShellWord(path) + "\n";
  }
  return script;
}

std::string SourceChecks(const ViewMount& mount) {
  const std::string source = ShellWord(mount.source);
  const auto is = [&](const std::string& test, const char* what) {
    return "[ ! -e " + source + " ] || " + test +
           OrDie(mount.rule.origin, Quoted(mount.source) + " is not a " + what);
  };
  std::string script;
  if (!mount.rule.optional) {
    script =
        Exists(mount.source) + OrDie(mount.rule.origin, Quoted(mount.source) + " does not exist");
  }
  // A runtime mounts a whole folder just as readily.
  if (mount.rule.kind == MountKind::kSocket) script += is("[ -S " + source + " ]", "socket");
  if (mount.rule.kind == MountKind::kDevice)
    script += is("[ -c " + source + " ] || [ -b " + source + " ]", "device");
  return script;
}

constexpr std::string_view kReach =
    R"sh(real() { realpath -m -- "$1"; }
within() { case $1/ in "${2%/}"/*) ;; *) return 1 ;; esac; }
# leads RULE SOURCE: no link in a writable mount may take SOURCE out of it.
leads() {
  link=$2
  while [ -n "$link" ]; do
    [ ! -L "$link" ] || ! writable "$(real "${link%/*}/")" || within "$(real "$2")" "$top" ||
      die "$1: the symbolic link '$link' leads out of a writable mount; name what it leads to"
    link=${link%/*}
  done
}
# writable REAL_PATH: whether the workload can change it, by the mount of $top at $rule.
writable() {
)sh";

}  // namespace

std::string ShellWord(std::string_view text) {
  const auto is_plain = [](char c) {
    return llvm::isAlnum(c) || std::string_view("_-./:,=+@%").find(c) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return word + "'";
}

std::string ShellWords(std::span<const std::string> words) {
  std::string line;
  for (const std::string& word : words)
    line.append(line.empty() ? "" : " ").append(ShellWord(word));
  return line;
}

std::string ScriptStart(std::string_view purpose) {
  return "#!/bin/sh\n# " + Printable(purpose) + R"sh(
set -eu
here=$(CDPATH='' cd -P -- "$(dirname -- "$0")" && pwd)
die() { printf '%s: %s\n' "$0" "$1" >&2; exit 125; }
)sh";
}

std::string OnlyOn(Arch arch) {
  const std::string name(ArchName(arch));
  return "[ \"$(uname -m)\" = " + name + " ] ||\n  die \"this bundle is for " + name +
         "; compile it with --arch $(uname -m)\"\n";
}

std::string HostChecks(const View& view) {
  std::string script;
  for (const ViewMount& mount : view.mounts) {
    const Origin& origin = mount.rule.origin;
    const bool from_host = !mount.source.empty();
    if (from_host) script += SourceChecks(mount);
    if (mount.mount_point.empty() || mount.mount_point == mount.source) continue;
    if (from_host && mount.rule.optional) script += "[ ! -e " + ShellWord(mount.source) + " ] || ";
    script += Exists(mount.mount_point) +
              OrDie(origin, "the mount needs " + Quoted(mount.mount_point) + " to exist");
  }
  for (const ViewCover& cover : view.covers) {
    if (cover.source == cover.mount_source) continue;
    const Origin& origin = cover.rule.origin;
    if (!cover.MayBeAbsent()) {
      script += Exists(cover.source) +
                OrDie(origin, Quoted(cover.source) + " does not exist, so it cannot be protected");
    }
    // A mount covers what a link leads to, and leaves the link free to be replaced.
    for (size_t end = cover.source.size(); end > cover.mount_source.size();
         end = cover.source.rfind('/', end - 1)) {
      const std::string path = cover.source.substr(0, end);
      script += "[ ! -L " + ShellWord(path) + " ]" +
                OrDie(origin, Quoted(path) + " is a symbolic link; cover what it leads to");
    }
  }
  // A pin is a writable mount of whatever its path leads to.
  for (const ViewPin& pin : view.pins) {
    script += "[ ! -L " + ShellWord(pin.source) + " ] ||\n  die " +
              ShellWord(Quoted(pin.source) + " is a symbolic link, and a mount lies behind it") +
              "\n";
  }
  return script + SecondNameChecks(view);
}

std::string ScriptOutOfReach(const View& view) {
  const std::string rewrites =
      "die \"$rule: the workload could rewrite this script; move the bundle out of that mount, or "
      "protect it\"\n";
  std::string script(kReach);
  std::string tops;
  std::string inside;
  int count = 0;
  for (const ViewMount& mount : view.mounts) {
    if (mount.rule.kind != MountKind::kWrite) continue;
    const std::string top = "top" + std::to_string(++count);
    const std::string select =
        "top=$" + top + " rule=" + ShellWord(Printable(mount.rule.origin.ToString()));
    tops += top + "=$(real " + ShellWord(mount.source) + ")\n";
    script += "  " + select + "\n  ! within \"$1\" \"$top\" || { uncovered \"$1\"; return; }\n";
    inside +=
        "! within \"$" + top + "\" \"$here\" || ! writable \"$" + top + "\" ||\n  " + rewrites;
  }
  script += "  return 1\n}\nuncovered() {\n";
  for (const ViewCover& cover : view.covers) {
    if (cover.source.empty()) continue;
    script += "  ! { " + Exists(cover.source) + " && within \"$1\" \"$(real " +
              ShellWord(cover.source) + ")\"; } || return 1\n";
  }
  script += "  return 0\n}\n" + tops + "! writable \"$here\" ||\n  " + rewrites + inside;
  for (const ViewMount& mount : view.mounts) {
    if (count == 0 || mount.source.empty()) continue;
    script += "leads " + ShellWord(Printable(mount.rule.origin.ToString())) + " " +
              ShellWord(mount.source) + "\n";
  }
  if (!view.root.empty()) script += "leads root " + ShellWord(view.root) + "\n";
  return script;
}

std::string NoMountsBeneath(const std::string& folder, const Origin& origin) {
  // The table spells a space, a tab and a backslash in octal.
  return "! grep -qF \" $(realpath -m -- " + ShellWord(folder) +
         R"sh( | sed 's/\\/\\134/g; s/ /\\040/g; s/\t/\\011/g; s,/$,,')/" /proc/self/mountinfo)sh" +
         OrDie(origin, "what is mounted beneath " + Quoted(folder) + " would stay writable");
}

std::string WorkFolder(std::string_view runtime, std::string_view cleanup) {
  return "! writable \"$(real \"$(command -v " + std::string(runtime) + R"sh()")" ||
  die "$rule: the workload could replace the runtime; keep that outside the mount"
safe_path= rest=$PATH:
while [ -n "$rest" ]; do
  folder=${rest%%:*} rest=${rest#*:}
  folder=$(real "${folder:-.}")
  writable "$folder" || safe_path=${safe_path:+$safe_path:}$folder
done
# A runtime runs the hooks that it finds in its state, which it keeps there.
folder=$(real "${TMPDIR:-/tmp}")
! writable "$folder" || folder=$(real /var/tmp)
! writable "$folder" ||
  die "$rule: the workload could change this script's own files; set TMPDIR outside its mounts"
work=$(mktemp -d -p "$folder")
running=
finish() {
  set +e
  PATH=$safe_path
  [ -z "$running" ] || { kill "$running"; wait "$running"; } 2> /dev/null
  )sh" + std::string(cleanup) +
         R"sh(
  rm -rf "$work"
}
trap finish EXIT
trap 'exit 129' HUP
trap 'exit 130' INT
trap 'exit 131' QUIT
trap 'exit 138' USR1
trap 'exit 140' USR2
trap 'exit 142' ALRM
trap 'exit 143' TERM
)sh";
}

std::string RunWithin(const Limits& limits, std::string_view command) {
  const auto millis = limits.time ? limits.time->value.count() : 0;  // 0 is no limit.
  const std::string seconds =
      std::to_string(millis / 1000) + "." + std::to_string(1000 + millis % 1000).substr(1);
  return R"sh(# In the background, so that a signal is handled at once. The inner shell takes the time limit's
# signal, which a runtime would only pass on. The runtime dies with it, even if it is still starting.
exec 3<&0
unset NOTIFY_SOCKET  # Or a runtime would give the workload a way to it.
timeout --foreground )sh" +
         seconds + R"sh( sh -c 'setpriv --pdeathsig KILL "$@"; exit' sh \
  )sh" + std::string(command) +
         R"sh( <&3 3<&- &
running=$! status=0
wait "$running" || status=$?
running=
exit "$status"
)sh";
}

}  // namespace cordon
