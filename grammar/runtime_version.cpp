// Run when the build is configured, to learn which ANTLR runtime would be linked.
#include <cstdio>

#include "RuntimeMetaData.h"

int main() { return std::puts(antlr4::RuntimeMetaData::getRuntimeVersion().c_str()) < 0 ? 1 : 0; }
