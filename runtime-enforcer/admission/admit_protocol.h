// The messages between `cordon` and libexec/cordon/admit: one request, and one reply.
#pragma once

#include <string>
#include <variant>

#include "runtime-enforcer/admission/admission.h"
#include "runtime-enforcer/os/channel.h"

namespace cordon::enforcer {

inline constexpr size_t kMaxAdmissionBytes = 1 << 30;

// The string says why the request was refused.
using AdmissionReply = std::variant<Admission, std::string>;

}  // namespace cordon::enforcer
