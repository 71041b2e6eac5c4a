// The part of the report that describes one run.
#pragma once

#include "audit/review/html.h"
#include "audit/review/source.h"
#include "audit/review/story.h"

namespace cordon::audit {

Html RunHtml(const RunEntry& run, const Story& story);

}  // namespace cordon::audit
