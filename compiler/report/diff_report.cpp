#include "compiler/report/diff_report.h"

#include <algorithm>
#include <array>

#include <llvm/ADT/StringExtras.h>

#include "compiler/report/json.h"

namespace cordon::report {
namespace {

using Effect = Difference::Effect;

struct Heading {
  Effect effect;
  const char* name;
  const char* title;
  const char* sign;
};

constexpr std::array<Heading, 3> kHeadings = {{{Effect::kWider, "wider", "Grants more", "+"},
                                               {Effect::kNarrower, "narrower", "Withdraws", "-"},
                                               {Effect::kChanged, "changed", "Changes", "~"}}};

// GitHub refuses a comment of over 65,536 characters.
constexpr size_t kMaxMarkdownBytes = 60'000;

std::string Also(const Difference& difference) {
  constexpr size_t kMaxShown = 12;
  const std::span<const std::string> all = difference.also;
  const std::span<const std::string> shown = all.first(std::min(all.size(), kMaxShown));
  const size_t more = all.size() - shown.size();
  return llvm::join(shown, ", ") + (more > 0 ? " and " + std::to_string(more) + " more" : "");
}

std::string Remark(const Difference& difference) {
  return (difference.proved ? "" : "cannot be ruled out: ") + difference.note;
}

std::string DiffAsText(const Operand& before, const Operand& after,
                       const Differences& differences) {
  std::string text;
  for (const Heading& heading : kHeadings) {
    if (std::ranges::count(differences, heading.effect, &Difference::effect) == 0) continue;
    text += llvm::join_items("", text.empty() ? "" : "\n", heading.title, ":\n");
    for (const Difference& each : differences) {
      if (each.effect != heading.effect) continue;
      text += llvm::join_items("", heading.sign, " ", each.example, "\n");
      if (!each.note.empty()) text += "    " + Remark(each) + "\n";
      if (!each.also.empty()) text += "    also " + Also(each) + "\n";
      text += "    was  " + each.before.verdict + "  [" + before.Where(each.before.origin) + "]\n";
      text += "    now  " + each.after.verdict + "  [" + after.Where(each.after.origin) + "]\n";
    }
  }
  return text;
}

// Nothing in a code span is markup, a link or a mention. `text` is on one line.
std::string Code(const std::string& text) {
  constexpr size_t kMaxBytes = 1000;
  size_t end = std::min(text.size(), kMaxBytes);
  while (end < text.size() && (text[end] & 0xc0) == 0x80) --end;
  const std::string shown = text.substr(0, end) + (end < text.size() ? "..." : "");
  std::string fence = "`";
  while (shown.find(fence) != std::string::npos) fence += '`';
  const char* const space = fence.size() > 1 ? " " : "";
  return fence + space + shown + space + fence;
}

std::string AsMarkdown(const Operand& before, const Operand& after,
                       const Differences& differences) {
  std::string text = "### " + Code(Printable(after.name));
  if (differences.empty()) return text + " means the same as before\n";
  text += IsWider(differences) ? " grants more\n" : " grants nothing new\n";
  for (const Heading& heading : kHeadings) {
    size_t left = std::ranges::count(differences, heading.effect, &Difference::effect);
    if (left == 0) continue;
    text += llvm::join_items("", "\n**", heading.title, "**\n\n");
    for (const Difference& each : differences) {
      if (each.effect != heading.effect || text.size() > kMaxMarkdownBytes - 6000) continue;
      --left;
      text += "- " + Code(each.example) + ": " + Code(each.before.verdict) + " (" +
              Code(before.Where(each.before.origin)) + ") is now " + Code(each.after.verdict) +
              " (" + Code(after.Where(each.after.origin)) + ")\n";
      if (!each.note.empty()) text += "  - " + Code(Remark(each)) + "\n";
      if (!each.also.empty()) text += "  - also " + Code(Also(each)) + "\n";
    }
    if (left > 0) text += "- and " + std::to_string(left) + " more, which `cordon diff` lists\n";
  }
  return text;
}

// One difference at a time, since there may be tens of thousands.
std::string DiffAsJson(const Operand& before, const Operand& after,
                       const Differences& differences) {
  std::string text = IsWider(differences) ? R"({"wider":true)" : R"({"wider":false)";
  text += R"(,"differences":[)";
  for (const Difference& each : differences) {
    Json json = {
        {"effect", kHeadings.at(static_cast<size_t>(each.effect)).name},
        {"section", each.section},
        {"example", each.example},
        {"old", {{"verdict", each.before.verdict}, {"rule", before.Where(each.before.origin)}}},
        {"new", {{"verdict", each.after.verdict}, {"rule", after.Where(each.after.origin)}}},
        {"proved", each.proved}};
    if (!each.note.empty()) json["note"] = each.note;
    if (!each.also.empty()) json["also"] = each.also;
    text += Line(json);
    text.back() = ',';
  }
  if (!differences.empty()) text.pop_back();
  return text + "]}\n";
}

}  // namespace

bool IsWider(const Differences& differences) {
  return std::ranges::count(differences, Effect::kWider, &Difference::effect) > 0;
}

std::string FormatDiff(const Operand& before, const Operand& after, const Differences& differences,
                       std::string_view format) {
  if (format == "json") return DiffAsJson(before, after, differences);
  return (format == "markdown" ? AsMarkdown : DiffAsText)(before, after, differences);
}

}  // namespace cordon::report
