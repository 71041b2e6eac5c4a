// Other tools' profiles. The importer checks the policy that it prints, so a refusal for any cause
// but size is a bug in the importer.
#include "compiler/import/import.h"

#include <llvm/ADT/StringRef.h>

#include "tools/fuzzers/subjects.h"

namespace cordon::fuzz {
namespace {

bool Import(std::string_view bytes, const std::string& folder, ProfileFormat format) {
  const Arch arch = bytes.size() % 4 == 0 ? Arch::kAarch64 : Arch::kX86_64;
  llvm::Expected<ImportedPolicy> imported =
      ImportText(folder + "/profile", bytes, {.format = format, .arch = arch});
  if (imported) return true;
  const std::string message = llvm::toString(imported.takeError());
  CORDON_CHECK(message.find('\x1b') == std::string::npos,
               "no escape sequence reaches the terminal");
  // A message may quote the profile, and the fuzzer learns which words are looked for.
  CORDON_CHECK(!llvm::StringRef(message).contains("would not pass") ||
                   llvm::StringRef(bytes).contains("would not") ||
                   message.find("the limit is") != std::string::npos,
               "what is printed is a policy");
  return false;
}

// Whether a directive might name a file outside `folder`. The host's files are not ours to read.
bool MayLeaveFolder(llvm::StringRef text) {
  return text.contains('@') && (text.contains("..") || text.count('/') != text.count("./"));
}

bool RunMinijail(std::string_view bytes, const std::string& folder) {
  if (MayLeaveFolder(bytes)) return false;
  Put(folder + "/more", "close: 1\nioctl: arg1 == TCGETS\n");
  const bool by_library = Import(bytes, folder, ProfileFormat::kMinijail);
  return Import(bytes, folder, ProfileFormat::kMinijailCompiler) || by_library;
}

}  // namespace

Subject Oci() {
  return {[](std::string_view bytes, const std::string& folder) {
            return Import(bytes, folder, ProfileFormat::kOci);
          },
          {R"({"defaultAction":"SCMP_ACT_ERRNO","defaultErrnoRet":38,"flags":[],
"archMap":[{"architecture":"SCMP_ARCH_X86_64","subArchitectures":["SCMP_ARCH_X86"]}],
"syscalls":[{"names":["read","bpf"],"action":"SCMP_ACT_ALLOW","comment":"a",
"includes":{"caps":["CAP_CHOWN"],"arches":["amd64"],"minKernel":"4.8"},"excludes":{}}]})",
           R"({"defaultAction":"SCMP_ACT_ALLOW","architectures":["SCMP_ARCH_X86_64"],"syscalls":[
{"name":"socket","action":"SCMP_ACT_ERRNO","errnoRet":1,"args":[{"index":0,"value":2,"op":"SCMP_CMP_GT"},
{"index":1,"value":15,"valueTwo":3,"op":"SCMP_CMP_MASKED_EQ"}]},
{"names":["socket"],"action":"SCMP_ACT_LOG","args":[{"index":0,"value":9,"op":"SCMP_CMP_NE"}]}]})",
           R"({"ociVersion":"1.0.2","linux":{"seccomp":{"defaultAction":"SCMP_ACT_KILL",
"syscalls":[{"names":["mount"],"action":"SCMP_ACT_NOTIFY"}]}}})"}};
}

Subject Firecracker() {
  return {[](std::string_view bytes, const std::string& folder) {
            return Import(bytes, folder, ProfileFormat::kFirecracker);
          },
          {R"({"vmm":{"default_action":"trap","filter_action":"allow","filter":[
{"syscall":"read","comment":"a"},{"syscall":"ioctl","args":[
{"index":1,"type":"dword","op":"eq","val":21537,"comment":"b"},
{"index":2,"type":"qword","op":{"masked_eq":255},"val":3}]}]}})",
           R"({"a":{"default_action":{"errno":1},"filter_action":"log","filter":[]},
"b":{"mismatch_action":"allow","match_action":{"trace":1},"filter":[
{"syscall":"mmap","args":[{"index":3,"type":"qword","op":"ge","val":4294967296}]}]}})"}};
}

Subject Minijail() {
  return {RunMinijail,
          {"# a\nread: 1\nmount: return EPERM\n@include ./more\n",
           "mmap: arg2 in ~PROT_EXEC || arg2 & 0x2 && arg3 != 1; return 1\nfcntl: arg1 <= 3 || \\\n"
           "  arg1 == F_SETFD|F_GETFL\n",
           "@default kill\n{read, write[arch=x86_64]}: allow\n"
           "socket: {arg0 == (AF_UNIX); allow, arg0 > 010; trap, log}\n"}};
}

}  // namespace cordon::fuzz
