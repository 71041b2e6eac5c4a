// The one real guest that all tests boot. The first to ask prepares it, and it is kept for later.
#pragma once

#include <string>

namespace cordon::testing {

// A value for CORDON_VM_DIR that every user can read. Empty on a host without apt.
std::string PreparedGuest();

}  // namespace cordon::testing
