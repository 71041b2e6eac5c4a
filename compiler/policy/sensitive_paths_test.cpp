#include "compiler/policy/sensitive_paths.h"

#include "support/testing/catch.h"

namespace cordon {
namespace {

TEST_CASE("a path is sensitive by its folder, and not by a name that only starts alike") {
  CHECK(IsSystemPath("/usr/lib/x"));
  CHECK_FALSE(IsSystemPath("/usr/src/app"));
  CHECK_FALSE(IsSystemPath("/usr2"));
  CHECK(IsBroadFolder("/home", "/home/me"));
  CHECK(IsBroadFolder("/home/me/.config", "/home/me"));
  CHECK_FALSE(IsBroadFolder("/home/me/work", "/home/me"));
  CHECK(IsSharedCache("/home/me/.cache/pip/x", "/home/me"));
  CHECK_FALSE(IsSharedCache("/home/me/work/.cache", "/home/me"));
}

TEST_CASE("the addresses of clouds' metadata services are known") {
  for (const char* const address : {"169.254.169.254", "fd00:ec2::254", "100.100.100.200"})
    CHECK(MayBeMetadataService(IpAddress::Parse(address).value_or(IpAddress{})));
  CHECK_FALSE(MayBeMetadataService(IpAddress{false, {10, 0, 0, 5}}));
}

}  // namespace
}  // namespace cordon
