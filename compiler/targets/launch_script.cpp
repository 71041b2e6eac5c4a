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

std::string HostChecks(const View& view) {
  std::string script;
  for (const ViewMount& mount : view.mounts) {
    const Origin& origin = mount.rule.origin;
    const bool from_host = !mount.source.empty();
    if (from_host && !mount.rule.optional) {
      script += Exists(mount.source) + OrDie(origin, Quoted(mount.source) + " does not exist");
    }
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
  return script + SecondNameChecks(view);
}

std::string NoMountsBeneath(const std::string& folder, const Origin& origin) {
  // The table spells a space, a tab and a backslash in octal.
  return "! grep -qF \" $(realpath -m -- " + ShellWord(folder) +
         R"sh( | sed 's/\\/\\134/g; s/ /\\040/g; s/\t/\\011/g; s,/$,,')/" /proc/self/mountinfo)sh" +
         OrDie(origin, "what is mounted beneath " + Quoted(folder) + " would stay writable");
}

std::string WorkFolder(std::string_view cleanup) {
  return R"sh(work=$(mktemp -d)
running=
finish() {
  set +e
  [ -z "$running" ] || { kill "$running"; wait "$running"; } 2> /dev/null
  )sh" + std::string(cleanup) +
         R"sh(
  rm -rf "$work"
}
trap finish EXIT
trap 'exit 129' HUP
trap 'exit 130' INT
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
