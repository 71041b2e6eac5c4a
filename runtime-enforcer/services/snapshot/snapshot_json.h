#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "runtime-enforcer/services/snapshot/catalog.h"

namespace cordon::snapshot {

// The text of snapshot.json.
std::string FormatSnapshot(const Snapshot& snapshot);
std::optional<Snapshot> ParseSnapshot(std::string_view text);

// One line, without its newline.
std::string SummaryJson(const Summary& summary);

// The part of a snapshot's digest that one folder gives.
std::string DescribeFolder(const SavedFolder& folder, const Tree& files);

}  // namespace cordon::snapshot
