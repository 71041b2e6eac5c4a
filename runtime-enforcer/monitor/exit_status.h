// What `cordon run` exits with when the command's own status is not the answer.
#pragma once

namespace cordon::enforcer {

inline constexpr int kExitTimeLimit = 124;
inline constexpr int kExitCannotGoOn = 125;
inline constexpr int kExitCannotExecute = 126;
inline constexpr int kExitNotFound = 127;

// Whether the user's Ctrl-C ended the command, and who has yet to hear of it. A raw terminal sends
// no signal to the rest of the user's job.
enum class Interrupt { kNone, kSelf, kWholeJob };

}  // namespace cordon::enforcer
