#include "runtime-enforcer/commands/changes/line_diff.h"

#include <algorithm>
#include <span>

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/StringRef.h>

namespace cordon::overlay {
namespace {

constexpr int kContext = 3;
constexpr int kMaxEdits = 512;  // For one search, whose time and memory grow with its square.

struct Point {
  int x = 0;  // A line of the old text.
  int y = 0;  // A line of the new text.
};

// Finds the shortest way from `start` to the end of both lists, or else the way that gets furthest
// with kMaxEdits. Appends the pairs of equal lines on it to `kept`, and returns where it ends.
Point SearchFrom(std::span<const int> a, std::span<const int> b, Point start,
                 std::vector<Point>& kept) {
  const int width = static_cast<int>(a.size()) - start.x;
  const int height = static_cast<int>(b.size()) - start.y;
  // Row d has the furthest x on each diagonal k = x - y after d edits, or -1.
  std::vector<int> rows;
  const auto at = [&](int d, int k) {
    return k < -d || k > d ? -1 : rows[d * (d + 1) / 2 + (k + d) / 2];
  };
  // Where the d-th edit lands on diagonal k, and the diagonal that it came from.
  const auto step = [&](int d, int k) -> std::pair<int, int> {
    if (d == 0) return {0, 0};
    const int down = at(d - 1, k + 1) - k <= height ? at(d - 1, k + 1) : -1;
    const int left = at(d - 1, k - 1);
    const int right = left >= 0 && left < width ? left + 1 : -1;
    return down >= right ? std::pair(down, k + 1) : std::pair(right, k - 1);
  };
  Point best;
  int best_edits = 0;
  for (int d = 0; d <= kMaxEdits && best.x + best.y < width + height; ++d) {
    for (int k = -d; k <= d; k += 2) {
      int x = step(d, k).first;
      while (x >= 0 && x < width && x - k < height && a[start.x + x] == b[start.y + x - k]) ++x;
      rows.push_back(x);
      if (x < 0 || 2 * x - k <= best.x + best.y) continue;
      best = {x, x - k};
      best_edits = d;
    }
  }
  const auto first = std::ssize(kept);
  for (int d = best_edits, k = best.x - best.y; d >= 0; --d) {
    const auto [landed, from] = step(d, k);
    for (int x = at(d, k) - 1; x >= landed; --x) kept.push_back({start.x + x, start.y + x - k});
    k = from;
  }
  std::reverse(kept.begin() + first, kept.end());
  return {start.x + best.x, start.y + best.y};
}

// The pairs of lines that both texts keep, in order.
std::vector<Point> KeptLines(const std::vector<std::string_view>& a,
                             const std::vector<std::string_view>& b) {
  std::vector<Point> kept;
  Point end{static_cast<int>(a.size()), static_cast<int>(b.size())};
  int head = 0;
  for (; head < end.x && head < end.y && a[head] == b[head]; ++head) kept.push_back({head, head});
  while (end.x > head && end.y > head && a[end.x - 1] == b[end.y - 1]) end = {end.x - 1, end.y - 1};

  // A line that only one text has cannot be kept, and leaving it out shortens the search.
  struct Candidates {
    std::vector<int> lines;
    std::vector<int> ids;
  } old, next;
  if (end.x > head && end.y > head) {
    llvm::DenseMap<llvm::StringRef, std::pair<int, bool>> known;  // An id, and whether b has it.
    for (int x = head; x < end.x; ++x) known.try_emplace(a[x], x, false);
    for (int y = head; y < end.y; ++y) {
      const auto found = known.find(b[y]);
      if (found == known.end()) continue;
      found->second.second = true;
      next.lines.push_back(y);
      next.ids.push_back(found->second.first);
    }
    for (int x = head; x < end.x; ++x) {
      const auto [id, shared] = known.lookup(a[x]);
      if (!shared) continue;
      old.lines.push_back(x);
      old.ids.push_back(id);
    }
  }
  std::vector<Point> middle;
  for (Point at; at.x < std::ssize(old.ids) && at.y < std::ssize(next.ids);)
    at = SearchFrom(old.ids, next.ids, at, middle);
  for (const Point& pair : middle) kept.push_back({old.lines[pair.x], next.lines[pair.y]});
  for (; end.x < std::ssize(a); ++end.x, ++end.y) kept.push_back(end);
  return kept;
}

std::string HunkRange(int begin, int end) {
  if (end - begin == 1) return std::to_string(end);
  return std::to_string(begin == end ? begin : begin + 1) + "," + std::to_string(end - begin);
}

void AppendLines(std::string& out, char sign, const std::vector<std::string_view>& lines, int begin,
                 int end) {
  for (int i = begin; i < end; ++i) {
    out.append(1, sign).append(lines[i]);
    if (!lines[i].ends_with('\n')) out += "\n\\ No newline at end of file\n";
  }
}

}  // namespace

std::vector<std::string_view> SplitLines(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    lines.push_back(text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1));
    text.remove_prefix(lines.back().size());
  }
  return lines;
}

std::string UnifiedHunks(std::string_view old_text, std::string_view new_text) {
  const std::vector<std::string_view> a = SplitLines(old_text);
  const std::vector<std::string_view> b = SplitLines(new_text);
  const Point ends{static_cast<int>(a.size()), static_cast<int>(b.size())};
  struct Edit {
    Point begin;
    Point end;
  };
  std::vector<Edit> edits;
  std::vector<Point> kept = KeptLines(a, b);
  kept.push_back(ends);
  for (Point at; const Point& pair : kept) {
    if (pair.x > at.x || pair.y > at.y) edits.push_back({at, pair});
    at = {pair.x + 1, pair.y + 1};
  }
  std::string out;
  for (size_t first = 0, last = 0; first < edits.size(); first = ++last) {
    while (last + 1 < edits.size() && edits[last + 1].begin.x - edits[last].end.x <= 2 * kContext)
      ++last;
    const Point begin = edits[first].begin;
    const Point end = edits[last].end;
    const int before = std::min(kContext, begin.x);
    const int after = std::min(kContext, ends.x - end.x);
    out += "@@ -" + HunkRange(begin.x - before, end.x + after) + " +" +
           HunkRange(begin.y - before, end.y + after) + " @@\n";
    int x = begin.x - before;
    for (const Edit& edit : std::span(edits).subspan(first, last + 1 - first)) {
      AppendLines(out, ' ', a, x, edit.begin.x);
      AppendLines(out, '-', a, edit.begin.x, edit.end.x);
      AppendLines(out, '+', b, edit.begin.y, edit.end.y);
      x = edit.end.x;
    }
    AppendLines(out, ' ', a, x, x + after);
  }
  return out;
}

}  // namespace cordon::overlay
