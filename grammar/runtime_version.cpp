// Run when the build is configured, to learn which ANTLR runtime would be linked.
#include <cstdio>

#include "RuntimeMetaData.h"
#if __has_include("Version.h")
#include "Version.h"
#endif

int main() {
#ifdef ANTLRCPP_VERSION_MAJOR
  // Where these macros exist, getRuntimeVersion may return their names instead of their values.
  return std::printf("%d.%d\n", ANTLRCPP_VERSION_MAJOR, ANTLRCPP_VERSION_MINOR) < 0 ? 1 : 0;
#else
  return std::puts(antlr4::RuntimeMetaData::getRuntimeVersion().c_str()) < 0 ? 1 : 0;
#endif
}
