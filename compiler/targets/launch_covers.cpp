// Writes a view's patterns and a target's mounts as calls of the functions in covers.awk. Patterns
// go there parsed, so that their syntax has one reader.
#include "compiler/targets/launch_covers.h"

#include <algorithm>

#include <llvm/ADT/StringExtras.h>

#include "compiler/policy/spared_folders.h"
#include "compiler/targets/launch_script.h"

namespace cordon {
namespace {

constexpr std::string_view kCoversProgram =
#include "covers.inc"
    ;

constexpr std::string_view kExpandCovers =
    R"sh(edits=$(cd / && LC_ALL=C awk -f "$here/covers.awk") ||
  die "${edits:-cannot expand the patterns of hide and protect}"
covers="$edits
# Never empty, so that the end of the run knows that the patterns were expanded."
)sh";

// The sets of bytes as ranges, such as "46-46 * 48-57,97-102".
std::string GlobSymbols(const NameGlob& glob) {
  std::vector<std::string> symbols;
  for (const char16_t symbol : glob.symbols) {
    if (symbol == NameGlob::kStar) {
      symbols.emplace_back("*");
      continue;
    }
    const std::bitset<256> set = symbol < NameGlob::kStar ? std::bitset<256>().set(symbol)
                                                          : glob.sets[symbol - NameGlob::kFirstSet];
    std::string ranges = "0-0";  // No name holds that byte, and a set may be empty.
    for (size_t byte = 1; byte < set.size(); ++byte) {
      if (!set[byte]) continue;
      if (byte == 1 || !set[byte - 1]) ranges += "," + std::to_string(byte);
      if (byte + 1 == set.size() || !set[byte + 1]) ranges += "-" + std::to_string(byte);
    }
    symbols.push_back(std::move(ranges));
  }
  return llvm::join(symbols, " ");
}

// For `find -name`, whose sets are not ours.
std::string WiderGlob(const NameGlob& glob) {
  std::string text;
  for (const char16_t symbol : glob.symbols) {
    text += symbol < NameGlob::kStar ? EscapeGlob(std::string(1, static_cast<char>(symbol)))
                                     : (symbol == NameGlob::kStar ? "*" : "?");
  }
  return text;
}

std::string RuleCalls(const Cover& rule, const FileView::Pattern& pattern, bool is_required) {
  const std::string flags = std::string(pattern.on_host ? " on-host" : "") +
                            (pattern.sparing ? " sparing" : "") + (is_required ? " required" : "");
  std::string calls = std::string("  rule(") +
                      (rule.kind == Cover::Kind::kHide ? "HIDE, " : "PROTECT, ") +
                      llvm::join_items(", ", OctalQuoted(rule.origin.ToString()),
                                       OctalQuoted(rule.pattern.ToString()), OctalQuoted(flags)) +
                      ")\n";
  for (const NameGlob& name : pattern.glob) {
    const std::optional<std::string> literal = name.Literal();
    const char* const form = literal ? "name" : (name.IsAnyDepth() ? "**" : "glob");
    calls += "    part(" +
             llvm::join_items(", ", OctalQuoted(form),
                              OctalQuoted(literal ? *literal : GlobSymbols(name)),
                              OctalQuoted(WiderGlob(name))) +
             ")\n";
  }
  return calls;
}

std::string SyntaxSettings(const MountSyntax& syntax) {
  std::string text;
  const auto add = [&](const char* what, ContainerMount::Kind kind, bool writable, bool is_folder) {
    for (const bool noexec : {false, true}) {
      const ContainerMount mount{.kind = kind,
                                 .target = "@TARGET@",
                                 .source = kind == ContainerMount::Kind::kBind ? "@SOURCE@" : "",
                                 .writable = writable,
                                 .noexec = noexec};
      text += "  lines_for[" + OctalQuoted(what) + (is_folder ? ", \"folder\", " : ", \"file\", ") +
              (noexec ? "1] = " : "0] = ") + OctalQuoted(syntax.lines(mount, is_folder)) + "\n";
    }
  };
  add("pin", ContainerMount::Kind::kBind, /*writable=*/true, /*is_folder=*/true);
  add("tmpfs", ContainerMount::Kind::kTmpfs, /*writable=*/false, /*is_folder=*/true);
  for (const bool is_folder : {false, true}) {
    add("protect", ContainerMount::Kind::kBind, /*writable=*/false, is_folder);
    add("hide", ContainerMount::Kind::kMask, /*writable=*/false, is_folder);
  }
  for (int byte = 1; byte < 256; ++byte) {
    const std::string spelling = syntax.spell(static_cast<char>(byte));
    if (spelling == std::string(1, static_cast<char>(byte))) continue;
    text += "  spelling[" + std::to_string(byte) + "] = " + OctalQuoted(spelling) + "\n";
  }
  for (const std::string_view name : kSparedFolders)
    text += "  spared_folder[" + OctalQuoted(std::string(name)) + "] = 1\n";
  text += "  most_mounts = " + std::to_string(syntax.most_mounts) + "\n";
  return text + (syntax.needs_utf8 ? "  needs_utf8 = 1\n" : "") +
         (syntax.trims_paths ? "  trims_paths = 1\n" : "");
}

}  // namespace

LaunchCovers::LaunchCovers(Emission& out, const View& view) : out_(out), view_(view) {
  for (const ViewPattern& each : view.patterns) {
    rules_ += RuleCalls(each.rule, each.pattern, each.IsRequired());
    out.Enforced(each.rule, "by the script, for what matches at launch");
  }
  const auto hides_inside = [](const ViewPattern& each) {
    return each.rule.kind == Cover::Kind::kHide && !each.pattern.on_host;
  };
  const auto is_writable = [](const ViewMount& each) {
    return each.rule.kind == MountKind::kWrite;
  };
  if (std::ranges::any_of(view.patterns, hides_inside) &&
      std::ranges::any_of(view.mounts, is_writable)) {
    out.Adds("the right to replace a symbolic link that a wildcard hides",
             "no mount can lie on a link; what it leads to stays hidden");
  }
  const auto is_optional_protect = [](const auto& each) {
    return each.rule.kind == Cover::Kind::kProtect && each.rule.optional;
  };
  const auto is_protect = [](const ViewPattern& each) {
    return each.rule.kind == Cover::Kind::kProtect;
  };
  if (std::ranges::any_of(view.mounts, is_writable) &&
      (std::ranges::any_of(view.patterns, is_protect) ||
       std::ranges::any_of(view.covers, is_optional_protect))) {
    out.Adds("the right to create a protected name that is absent at launch",
             "no mount can hold an absent name; under oci, gvisor and docker, the script sets it "
             "aside when the run ends");
  }
  // What seems absent may lie in a folder that the workload has closed, or behind a file.
  for (const ViewCover& cover : view.covers) {
    if (!cover.MayBeAbsent() || cover.source == cover.mount_source) continue;
    rules_ += RuleCalls(cover.rule, {.glob = *ParsePathGlob(EscapeGlob(cover.target))},
                        /*is_required=*/false);
  }
}

std::optional<ContainerMount> LaunchCovers::Tripwire() const {
  if (std::ranges::none_of(view_.patterns, &ViewPattern::meets_mount)) return std::nullopt;
  return ContainerMount{.target = "/dev/wildcards",
                        .source = "/dev/null/only-the-script-run-expands-wildcards"};
}

void LaunchCovers::Add(const ContainerMount& mount, size_t first_line, size_t last_line) {
  const char* what = "host";
  if (mount.kind == ContainerMount::Kind::kTmpfs) what = "tmpfs";
  if (mount.kind == ContainerMount::Kind::kFile) what = "file";
  if (mount.kind == ContainerMount::Kind::kMask) what = "hidden";
  const auto rule = std::ranges::find(view_.mounts, mount.target, &ViewMount::target);
  const std::string flags =
      std::string(mount.writable && mount.kind != ContainerMount::Kind::kDevice ? " writable"
                                                                                : "") +
      (mount.noexec ? " noexec" : "") +
      (rule != view_.mounts.end() && rule->system ? " system" : "");
  mounts_ +=
      "  mount(" +
      llvm::join_items(", ", OctalQuoted(what), OctalQuoted(mount.target),
                       OctalQuoted(mount.kind == ContainerMount::Kind::kFile ? "" : mount.source),
                       OctalQuoted(flags), std::to_string(first_line), std::to_string(last_line)) +
      ")\n";
}

std::string LaunchCovers::Script(const MountSyntax& syntax, size_t end_line) const {
  if (rules_.empty()) return "covers=\n";
  out_.AddFile("covers.awk", std::string(kCoversProgram) + "\nfunction policy() {\n" + mounts_ +
                                 rules_ + SyntaxSettings(syntax) +
                                 "  end_line = " + std::to_string(end_line) + "\n}\n");
  return std::string(kExpandCovers);
}

size_t NextLine(std::string_view text) { return 1 + std::ranges::count(text, '\n'); }

}  // namespace cordon
