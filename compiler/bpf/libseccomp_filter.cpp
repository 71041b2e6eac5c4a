// This works around two behaviours of libseccomp. It takes a rule's syscall as the host numbers it,
// and translates that by name, which fails for calls that it does not know. So the filter is always
// built as if for the host, from the target's numbers, and its check of the architecture is
// rewritten afterwards. It also asks the running kernel which actions exist, unless told.
#include "compiler/bpf/libseccomp_filter.h"

#include <linux/filter.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "support/text.h"
#include "support/unique_fd.h"

namespace cordon {
namespace {

constexpr unsigned kApiLevelWithEveryAction = 6;

llvm::Error Checked(int result, const llvm::Twine& what) {
  if (result == 0) return llvm::Error::success();
  return MakeError("libseccomp refuses " + what + ": " + std::generic_category().message(-result));
}

}  // namespace

llvm::Expected<LibseccompFilter> LibseccompFilter::Create(Arch arch, Shape shape, uint32_t fallback,
                                                          uint32_t foreign) {
  CORDON_TRY(Checked(seccomp_api_set(kApiLevelWithEveryAction), "the API level"));
  LibseccompFilter filter(arch, fallback);
  void* context = filter.context_.get();
  CORDON_TRY(Checked(context == nullptr ? -EINVAL : 0, "the default verdict"));
  CORDON_TRY(Checked(seccomp_attr_set(context, SCMP_FLTATR_ACT_BADARCH, foreign),
                     "the verdict for other architectures"));
  CORDON_TRY(
      Checked(seccomp_attr_set(context, SCMP_FLTATR_CTL_OPTIMIZE, static_cast<uint32_t>(shape)),
              "the shape"));
  return filter;
}

llvm::Error LibseccompFilter::Add(uint32_t number, uint32_t value,
                                  std::span<const scmp_arg_cmp> tests) {
  if (value == fallback_) return llvm::Error::success();
  const int result = seccomp_rule_add_exact_array(context_.get(), value, static_cast<int>(number),
                                                  tests.size(), tests.data());
  if (result == 0) return llvm::Error::success();
  const std::optional<std::string_view> name = SyscallName(arch_, number);
  return Checked(result, "a rule for " + (name ? Quoted(*name) : std::to_string(number)));
}

llvm::Expected<BpfProgram> LibseccompFilter::Export() const {
  const UniqueFd file(::memfd_create("filter", MFD_CLOEXEC));
  if (!file) return SysError("create", "a file in memory");
  CORDON_TRY(Checked(seccomp_export_bpf(context_.get(), file.get()), "to emit the filter"));
  struct stat status{};
  if (::fstat(file.get(), &status) != 0) return SysError("measure", "libseccomp's filter");
  BpfProgram program(status.st_size / sizeof(BpfInstruction));
  if (::pread(file.get(), program.data(), program.size() * sizeof(BpfInstruction), 0) !=
      status.st_size) {
    return SysError("read", "libseccomp's filter");
  }
  if (program.size() < 2 || program[1].code != (BPF_JMP | BPF_JEQ | BPF_K) ||
      program[1].k != AuditArch(kHostArch)) {
    return MakeError("libseccomp's filter does not begin by checking the architecture");
  }
  program[1].k = AuditArch(arch_);
  return program;
}

}  // namespace cordon
