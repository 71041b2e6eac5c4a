#include "audit/review/report_run.h"

#include <algorithm>

#include "audit/review/describe.h"
#include "audit/review/story_out.h"

namespace cordon::audit {
namespace {

constexpr size_t kMaxLines = 500;
constexpr size_t kMaxTargetsOfRule = 50;
constexpr size_t kMaxDepth = 30;

Html Number(int64_t number) { return std::to_string(number); }

Html LeftOut(int64_t count) {
  return count > 0 ? Tag("p", "and " + std::to_string(count) + " more", "quiet") : Html();
}

Html Processes(const Story& story) {
  Html html;
  size_t lines = 0;
  size_t open = 0;  // The number of open lists.
  story.WalkTree([&](const Execution& execution, size_t depth) {
    if (++lines > kMaxLines) return;
    const size_t wanted = std::min(depth, kMaxDepth) + 1;
    for (; open > wanted; --open) html += Html::Verbatim("</li></ul>");
    html += Html::Verbatim(open == wanted ? "</li><li>" : "<ul><li>");
    open = wanted;
    html +=
        Tag("span", Number(execution.pid), "quiet") + " " + Tag("code", ExecutionText(execution));
    if (execution.call != 0)
      html += " " + Tag("span", "call " + std::to_string(execution.call), "quiet");
    if (execution.refusals > 0)
      html += " " + Tag("span", Number(execution.refusals) + " denied", "badge bad");
  });
  for (; open > 0; --open) html += Html::Verbatim("</li></ul>");
  return Tag("div", html, "tree") +
         LeftOut(story.executions_left_out + lines - std::min(lines, kMaxLines));
}

Html Refusals(const Story& story) {
  HtmlTable table({"Rule", "#Count", "Kind", "Verdict", "Target", "Would allow it"});
  ForEachRefusalLine(story, kMaxTargetsOfRule, [&table](const std::vector<std::string>& cells) {
    table.Add({cells.begin(), cells.end()});
  });
  return table.Finish();
}

Html Hosts(const Story& story) {
  HtmlTable table({"Host", "#Out", "#In", "#Connections", "#Requests", "#Denied", "Secrets"});
  const int64_t rest = ForEachHostLine(
      story, kMaxLines,
      [&table](const std::vector<std::string>& cells) { table.Add({cells.begin(), cells.end()}); });
  return table.Finish() + LeftOut(rest);
}

}  // namespace

Html RunHtml(const RunEntry& run, const Story& story) {
  Html facts;
  for (const auto& [name, value] : RunFacts(run)) facts += Tag("dt", name) + Tag("dd", value);
  const auto none = [&run](const char* subject) {
    return Tag("p", NoneText(run, subject), "quiet");
  };
  return Tag("dl", facts) + Tag("h3", "Processes") +
         (story.executions.empty() ? none("exec") : Processes(story)) +
         Tag("h3", "Denials by rule") + (story.rules.empty() ? none("") : Refusals(story)) +
         Tag("h3", "Network by host") + (story.hosts.empty() ? none("network") : Hosts(story));
}

}  // namespace cordon::audit
