// libFuzzer's entry points for the subject CORDON_SUBJECT. tools/fuzz starts it in a folder that
// holds `corpus`, where the seeds are written, and `scratch`.
#include <cstdint>

#include "tools/fuzzers/subjects.h"

namespace {

const cordon::fuzz::Subject& TheSubject() {
  static const cordon::fuzz::Subject kSubject = cordon::fuzz::CORDON_SUBJECT();
  return kSubject;
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  int number = 0;
  for (const std::string& seed : TheSubject().seeds) {
    cordon::fuzz::Put("corpus/seed-" + std::to_string(++number), seed);
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  TheSubject().run({reinterpret_cast<const char*>(data), size}, "scratch");
  return 0;
}
