// A view is worked out from a policy's text. These checks compare it with the host at each launch.
// They cannot see a change that comes after them.
#include "compiler/targets/launch_checks.h"

#include "compiler/targets/launch_script.h"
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
    for (const ViewMount& inner : view.mounts) {  // Paths beneath another mount are not visible.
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
  // A runtime mounts any kind of file, whatever the rule says that it grants.
  if (mount.rule.kind == MountKind::kSocket) return script + is("[ -S " + source + " ]", "socket");
  if (mount.rule.kind == MountKind::kDevice)
    return script + is("[ -c " + source + " ] || [ -b " + source + " ]", "device");
  if (mount.system) return script;
  return script + is("[ -d " + source + " ] || [ -f " + source + " ]", "file or a folder");
}

constexpr std::string_view kReach = R"sh(real() { realpath -m -- "$1"; }
within() { case $1/ in "${2%/}"/*) ;; *) return 1 ;; esac; }
# links PATH CHECK: runs CHECK for each $link on the way to PATH that the workload can replace.
links() {
  [ -n "$1" ] || return 0
  links "${1%/*}" "$2"
  [ -L "$1" ] || return 0
  link=$1 folder=$(real "${1%/*}/")
  ! writable "$folder" || "$2"
  link=$(readlink -- "$1")
  case $link in /*) links "$link" "$2" ;; *) links "$folder/$link" "$2" ;; esac
}
# leads RULE SOURCE: no link in a writable mount may take SOURCE out of it.
leads() {
  from=$1 source=$2
  [ ! -e "$2" ] || links "$2" stays
}
stays() {
  within "$(real "$source")" "$top" ||
    die "$from: the symbolic link '$link' leads out of a writable mount; name what it leads to"
}
# writable REAL_PATH: whether the workload can change it, by the mount of $top at $rule.
writable() {
)sh";

}  // namespace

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
    // A mount covers a link's target, so the link itself could still be replaced.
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

std::string NoMountsBeneath(const std::string& folder, const Origin& origin) {
  // The mount table writes a space, a tab and a backslash in octal.
  return "! grep -qF \" $(realpath -m -- " + ShellWord(folder) +
         R"sh( | sed 's/\\/\\134/g; s/ /\\040/g; s/\t/\\011/g; s,/$,,')/" /proc/self/mountinfo)sh" +
         OrDie(origin, "what is mounted beneath " + Quoted(folder) + " would stay writable");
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
    if (count != 0 && !mount.mount_point.empty()) {
      const std::string point = ShellWord(mount.mount_point);
      script += "[ ! -L " + point + " ] || ! writable \"$(real \"$(dirname -- " + point + ")\")\"" +
                OrDie(mount.rule.origin, "the mount point " + Quoted(mount.mount_point) +
                                             " is a symbolic link; mount where it leads");
    }
    if (count == 0 || mount.source.empty()) continue;
    script += "leads " + ShellWord(Printable(mount.rule.origin.ToString())) + " " +
              ShellWord(mount.source) + "\n";
  }
  if (!view.root.empty()) script += "leads root " + ShellWord(view.root) + "\n";
  return script;
}

std::string SafePath() {
  return R"sh(safe_path= rest=$PATH:
while [ -n "$rest" ]; do
  folder=${rest%%:*} rest=${rest#*:}
  folder=$(real "${folder:-.}")
  writable "$folder" || safe_path=${safe_path:+$safe_path:}$folder
done
[ -n "$safe_path" ] || die "$rule: the workload could change every folder on PATH"
)sh";
}

std::string RuntimeOutOfReach(std::string_view runtime) {
  return "program=$(command -v " + std::string(runtime) + R"sh()
case $program in /*) ;; *) program=$PWD/$program ;; esac
replaceable() { die "$rule: the workload could replace the runtime; keep that outside the mount"; }
links "$program" replaceable
! writable "$(real "$program")" || replaceable
)sh" + SafePath() +
         R"sh(# A runtime runs the hooks that it finds in its state.
safe_folder=$(real "${TMPDIR:-/tmp}")
! writable "$safe_folder" || safe_folder=$(real /var/tmp)
! writable "$safe_folder" ||
  die "$rule: the workload could change this script's own files; set TMPDIR outside its mounts"
)sh";
}

}  // namespace cordon
