#include "runtime-enforcer/protocols/microvm/guest_order.h"

#include "support/packing.h"

namespace cordon::enforcer::vm {

constexpr std::string_view kHeading = CORDON_VERSION "\n";

std::string PackOrder(const GuestOrder& order) { return std::string(kHeading) + Pack(order); }

llvm::Expected<GuestOrder> UnpackOrder(std::string_view bytes) {
  GuestOrder order;
  if (bytes.starts_with(kHeading) && Unpack(bytes.substr(kHeading.size()), order)) return order;
  return MakeError("the guest's init is of Cordon " CORDON_VERSION ", and `cordon` is not");
}

}  // namespace cordon::enforcer::vm
