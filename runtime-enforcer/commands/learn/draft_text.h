// Writes a draft as the body of a policy.
#pragma once

#include <string>

#include "runtime-enforcer/commands/learn/draft.h"

namespace cordon::learn {

// Starts the comment on a rule that a person must judge.
inline constexpr const char* kCheckThis = "Check this: ";

struct Style {
  // The least trusted rules that are granted. The others are comments.
  Standing granted = Standing::kToReview;
  // Paths beneath these are written from "." and "~". Either may be empty.
  std::string current;
  std::string home;
};

// Each section that has a rule, after a blank line, and then the notes.
std::string BodyOf(const Draft& draft, const Style& style);

}  // namespace cordon::learn
