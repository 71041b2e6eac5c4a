// Owns a filter that libseccomp is building.
#pragma once

#include <memory>
#include <span>

#include <seccomp.h>

#include "compiler/policy/filter_spec.h"
#include "support/error.h"

namespace cordon {

class LibseccompFilter {
 public:
  enum class Shape { kList = 1, kTree = 2 };  // The values of SCMP_FLTATR_CTL_OPTIMIZE.

  // `fallback` and `foreign` are what unlisted calls and other architectures return.
  static llvm::Expected<LibseccompFilter> Create(Arch arch, Shape shape, uint32_t fallback,
                                                 uint32_t foreign);

  // A rule whose `value` is the fallback is left out, as libseccomp demands.
  llvm::Error Add(uint32_t number, uint32_t value, std::span<const scmp_arg_cmp> tests);

  llvm::Expected<BpfProgram> Export() const;

 private:
  LibseccompFilter(Arch arch, uint32_t fallback)
      : context_(seccomp_init(fallback), seccomp_release), arch_(arch), fallback_(fallback) {}

  std::unique_ptr<void, void (*)(void*)> context_;
  Arch arch_;
  uint32_t fallback_;
};

}  // namespace cordon
