// The seccomp filters of the two programs that face a guest.
#pragma once

#include "compiler/policy/filter_spec.h"

namespace cordon::enforcer {

FilterSpec PorterFilter();
// QEMU and Firecracker each add a narrower one of their own.
FilterSpec VmmFilter();

}  // namespace cordon::enforcer
