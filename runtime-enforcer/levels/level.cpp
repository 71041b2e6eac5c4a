#include "runtime-enforcer/levels/level.h"

namespace cordon::enforcer {

std::unique_ptr<Level> MakeLevel(Isolation level, const sigset_t& signal_mask) {
  switch (level) {
    case Isolation::kLanguage:
      return MakeLanguageLevel(signal_mask);
    case Isolation::kProcess:
      return MakeProcessLevel(signal_mask);
    case Isolation::kNamespace:
      return MakeNamespaceLevel(signal_mask);
    case Isolation::kGvisor:
      return MakeGvisorLevel(signal_mask);
    case Isolation::kMicrovm:
      break;
  }
  return MakeMicrovmLevel();
}

}  // namespace cordon::enforcer
