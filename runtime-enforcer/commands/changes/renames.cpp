#include "runtime-enforcer/commands/changes/renames.h"

#include <utility>

#include "runtime-enforcer/commands/changes/line_diff.h"
#include "runtime-enforcer/services/overlay/own_files.h"
#include "support/text.h"

namespace cordon::overlay {
namespace {

// A line that more files have says nothing about where it came from.
constexpr size_t kMaxFilesPerLine = 8;

}  // namespace

void Renames::LeaveOut(const Reviewed& item) {
  if (!left_out_.insert(&item).second || item.now.digest == item.wanted.digest) return;
  if (!item.wanted.digest.empty()) destinations_.unread.push_back(&item);
  // A copy loses nothing, so the user may choose that half alone.
  if (!item.wanted.exists() && item.selected) sources_.unread.push_back(&item);
}

std::string Renames::OtherHalf(const Reviewed& item) {
  if (item.now.digest == item.wanted.digest) return "";
  if (!item.now.digest.empty()) {
    if (const Reviewed* const to = Match(item, Side::kHost, destinations_))
      return "its content moved to " + Quoted(to->path()) + ", which is not applied";
  } else if (!item.now.exists() && item.wanted.size > 0) {
    if (const Reviewed* const from = Match(item, Side::kRun, sources_))
      return "it was renamed from " + Quoted(from->path()) + ", which stays";
  }
  return "";
}

Renames::Lines Renames::LinesOf(const Reviewed& item, Side side) const {
  const FileState& state = side == Side::kHost ? item.now : item.wanted;
  Lines lines;
  if (state.type != FileState::Type::kFile || state.size > kMaxTextBytes) return lines;
  const std::string path = side == Side::kHost ? item.path() : set_.CopyOf(*item.change);
  const std::string text = ToOptional(ReadContent(path, kMaxTextBytes)).value_or("");
  for (const std::string_view line : SplitLines(text)) {
    const std::string_view bare = line.substr(0, line.find_last_not_of("\r\n") + 1);
    lines[std::hash<std::string_view>()(bare)] += line.size();
  }
  return lines;
}

Renames::Lines Renames::LinesOnlyOn(const Reviewed& item, Side side) const {
  Lines lines = LinesOf(item, side);
  for (const auto& [hash, bytes] : LinesOf(item, side == Side::kHost ? Side::kRun : Side::kHost))
    lines.erase(hash);
  return lines;
}

const Reviewed* Renames::Match(const Reviewed& item, Side side, Halves& halves) const {
  const Side other = side == Side::kHost ? Side::kRun : Side::kHost;
  for (const Reviewed* const half : std::exchange(halves.unread, {})) {
    halves.by_digest.emplace((other == Side::kHost ? half->now : half->wanted).digest, half);
    for (const auto& [hash, bytes] : LinesOnlyOn(*half, other)) {
      std::vector<const Reviewed*>& files = halves.by_line[hash];
      if (files.size() < kMaxFilesPerLine) files.push_back(half);
    }
  }
  if (halves.by_digest.empty()) return nullptr;
  const FileState& state = side == Side::kHost ? item.now : item.wanted;
  const Lines lines = LinesOnlyOn(item, side);
  // A file that only grew has lost nothing, even if it was copied first.
  const bool only_grew = lines.empty() && item.now.exists() && item.wanted.exists() &&
                         state.type == FileState::Type::kFile && state.size <= kMaxTextBytes;
  if (only_grew) return nullptr;
  if (const auto same = halves.by_digest.find(state.digest); same != halves.by_digest.end())
    return same->second;
  std::map<const Reviewed*, size_t> shared;
  for (const auto& [hash, bytes] : lines) {
    const auto files = halves.by_line.find(hash);
    if (files == halves.by_line.end()) continue;
    for (const Reviewed* const half : files->second) {
      shared[half] += bytes;
      if (2 * shared[half] >= state.size) return half;
    }
  }
  return nullptr;
}

}  // namespace cordon::overlay
