// What `cordon` and libexec/cordon/admit say to each other: one request, and one reply.
#pragma once

#include <string>
#include <variant>

#include "runtime-enforcer/admission/admission.h"
#include "runtime-enforcer/os/channel.h"

namespace cordon::enforcer {

inline constexpr size_t kMaxAdmissionBytes = 1 << 30;

using AdmissionReply = std::variant<Admission, std::string>;  // Or why it was refused.

}  // namespace cordon::enforcer
