#include "runtime-enforcer/commands/learn/draft_text.h"

#include <algorithm>
#include <vector>

#include "runtime-enforcer/sandbox/host.h"
#include "runtime-enforcer/sandbox/policy_string.h"
#include "support/files.h"

namespace cordon::learn {
namespace {

constexpr size_t kMaxNotes = 20;
constexpr size_t kMaxAlignedWidth = 60;

using Lines = std::vector<std::pair<std::string, Rule>>;

std::string Spell(const std::string& path, const Style& style) {
  std::string text = path;
  if (style.current.size() > 1 && IsWithin(path, style.current)) {
    text = enforcer::Rebase(path, style.current, ".");
  } else if (style.home.size() > 1 && IsWithin(path, style.home)) {
    text = enforcer::Rebase(path, style.home, "~");
  }
  return enforcer::PolicyString(text).value_or("\"\"");
}

std::string Section(const char* name, const Lines& lines, const Style& style) {
  if (lines.empty()) return "";
  size_t width = 0;
  for (const auto& [line, rule] : lines) {
    if (rule.standing <= style.granted) width = std::max(width, line.size());
  }
  std::string granted;
  std::string withheld;
  for (const auto& [line, rule] : lines) {
    if (rule.standing > style.granted) {
      const char* const remark = rule.standing == Standing::kToReview ? " It did without." : "";
      withheld += "    # " + line + "  # " + rule.why + remark + "\n";
      continue;
    }
    const size_t gap = width <= kMaxAlignedWidth ? width - line.size() : 0;
    granted += "    " + line + std::string(gap + 2, ' ') + "# " +
               (rule.standing == Standing::kToReview ? kCheckThis : "") + rule.why + "\n";
  }
  return std::string("\n  ") + name + " {\n" + granted + withheld + "  }\n";
}

}  // namespace

std::string BodyOf(const Draft& draft, const Style& style) {
  Lines mounts;
  for (const auto& [target, rule] : draft.mounts) {
    const std::string at = rule.source == target ? "" : " at " + Spell(target, {});
    mounts.emplace_back(rule.verb + " " + Spell(rule.source, style) + at, rule);
  }
  std::string text = Section("syscalls", {draft.syscalls.begin(), draft.syscalls.end()}, style) +
                     Section("mounts", mounts, style) +
                     Section("network", {draft.network.begin(), draft.network.end()}, style) +
                     Section("mcp", {draft.tools.begin(), draft.tools.end()}, style);
  if (!draft.notes.empty()) text += "\n  # Refused, and not drafted:\n";
  size_t shown = 0;
  for (const std::string& note : draft.notes) {
    if (shown++ == kMaxNotes)
      return text + "  # - and " + std::to_string(draft.notes.size() - kMaxNotes) + " more.\n";
    text += "  # - " + note + (note.ends_with('.') ? "\n" : ".\n");
  }
  return text;
}

}  // namespace cordon::learn
