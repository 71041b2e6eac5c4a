#include "runtime-enforcer/sandbox/mount_table.h"

#include "support/testing/catch.h"

namespace cordon::enforcer {
namespace {

using Paths = std::vector<std::string>;

constexpr std::string_view kMountinfo =
    "1 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n"
    "2 1 0:5 / /proc rw - proc proc rw\n"
    "3 1 8:1 /srv /mnt/my\\040copy rw - ext4 /dev/sda1 rw\n"
    "4 1 8:1 /srv/store/keys /keys rw - ext4 /dev/sda1 rw\n"
    "5 1 8:1 /srv /covered/deep rw - ext4 /dev/sda1 rw\n"
    "6 1 0:9 / /covered rw - tmpfs none rw\n"
    "7 6 0:10 / /covered rw - sysfs none rw\n";

TEST_CASE("the mount that holds a path is the one that a lookup would reach") {
  const MountTable table(kMountinfo);
  CHECK(table.Holding("/process")->type == "ext4");
  CHECK(table.Holding("/proc/sys")->IsKernelInterface());
  CHECK_FALSE(table.Holding("/srv")->IsKernelInterface());
  CHECK(table.Holding("/covered/deep/a")->type == "sysfs");
}

TEST_CASE("an object is found through each visible mount of it or of its parts") {
  const MountTable table(kMountinfo);
  CHECK(table.Aliases("/srv/store") == Paths{"/srv/store", "/mnt/my copy/store", "/keys"});
  CHECK(table.Aliases("/mnt/my copy/a") == Paths{"/mnt/my copy/a", "/srv/a"});
  CHECK(table.Aliases("/etc") == Paths{"/etc"});
}

}  // namespace
}  // namespace cordon::enforcer
