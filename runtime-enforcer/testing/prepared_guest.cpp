#include "runtime-enforcer/testing/prepared_guest.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "runtime-enforcer/levels/microvm/vm_image/image_parts.h"
#include "runtime-enforcer/levels/microvm/vm_image/prepared.h"
#include "support/testing/catch.h"
#include "support/testing/process.h"

namespace cordon::testing {

std::string PreparedGuest() {
  if (llvm::errorToBool(enforcer::CheckHostOfGuests())) return "";
  // Inside tools/guest, which has no network, and where the user may be another.
  if (const char* const given = std::getenv("CORDON_TEST_GUEST")) return given;
  // Not in the build tree, which may be out of an ordinary user's reach.
  std::string folder = "/var/tmp/cordon-test-guest-" + std::to_string(::geteuid());
  ::mkdir(folder.c_str(), 0755);
  struct stat status{};
  REQUIRE(::lstat(folder.c_str(), &status) == 0);
  REQUIRE((S_ISDIR(status.st_mode) && status.st_uid == ::geteuid()));

  const auto image = ToOptional(enforcer::ReadPrepared(folder)).value_or(std::nullopt);
  if (image && !image->root.path.empty() && image->modules == enforcer::GuestModules())
    return folder;
  if (!IsOnPath("apt-get")) return "";
  const ProcessResult result = RunCordon({"vm", "prepare"}, {.env = {{"CORDON_VM_DIR", folder}}});
  INFO(result.err);
  REQUIRE(result.status == 0);
  return folder;
}

}  // namespace cordon::testing
