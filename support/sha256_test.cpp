#include "support/sha256.h"

#include "support/testing/catch.h"

namespace cordon {
namespace {

TEST_CASE("Sha256 gives the FIPS 180 digest, whole or in parts") {
  const std::string abc = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
  CHECK(Sha256Hex("abc") == abc);
  CHECK(Hex(Sha256({"a", "", "bc"})) == abc);
}

}  // namespace
}  // namespace cordon
