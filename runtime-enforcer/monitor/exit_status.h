// The statuses that `cordon run` exits with in place of the command's own.
#pragma once

namespace cordon::enforcer {

inline constexpr int kExitTimeLimit = 124;
inline constexpr int kExitCannotGoOn = 125;
inline constexpr int kExitCannotExecute = 126;
inline constexpr int kExitNotFound = 127;

// Whether the user's Ctrl-C ended the command, and who still needs to get the signal. A raw
// terminal sends no signal to the rest of the user's job.
enum class Interrupt { kNone, kSelf, kWholeJob };

}  // namespace cordon::enforcer
