#include "runtime-enforcer/protocols/microvm/guest_order.h"

#include "support/packing.h"

namespace cordon::enforcer::vm {

constexpr std::string_view kHeading = CORDON_VERSION "\n";

std::string PackOrder(const GuestOrder& order) {
  Packer packer;
  packer(order);
  return std::string(kHeading) + packer.bytes();
}

llvm::Expected<GuestOrder> UnpackOrder(std::string_view bytes) {
  if (!bytes.starts_with(kHeading))
    return MakeError("the guest's init is of Cordon " CORDON_VERSION ", and `cordon` is not");
  GuestOrder order;
  Unpacker unpacker(bytes.substr(kHeading.size()));
  unpacker(order);
  return order;
}

}  // namespace cordon::enforcer::vm
