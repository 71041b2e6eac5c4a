#define CATCH_CONFIG_RUNNER

#include <iostream>

#include "support/testing/catch.h"

namespace {

constexpr int kSkipped = 77;  // SKIP_RETURN_CODE in tools/cmake/Libraries.cmake.
bool skipped = false;

}  // namespace

void cordon::testing::RecordSkip(const std::string& reason) {
  std::cout << "SKIPPED " << Catch::getResultCapture().getCurrentTestName() << ": " << reason
            << '\n';
  skipped = true;
}

// NOLINTNEXTLINE(bugprone-exception-escape): an exception that ends a test program fails it.
int main(int argc, char** argv) {
  Catch::Session session;
  // A name that matches no test must not look like a pass.
#if CATCH_VERSION_MAJOR == 2
  session.configData().warnings = Catch::WarnAbout::NoTests;
#else
  session.configData().warnings = Catch::WarnAbout::UnmatchedTestSpec;
  session.configData().rngSeed = 0;  // As in version 2; --rng-seed chooses another.
#endif
  if (session.run(argc, argv) != 0) return 1;
  return skipped ? kSkipped : 0;
}
