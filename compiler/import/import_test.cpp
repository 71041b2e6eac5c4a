#include "compiler/import/import.h"

#include <llvm/ADT/StringExtras.h>

#include "support/testing/catch.h"
#include "support/testing/scratch.h"
#include "support/text.h"

namespace cordon {
namespace {

using testing::ErrorText;
using testing::Has;
using testing::Must;

// The statements of a policy, without its comments and frame.
std::string Rules(const ImportedPolicy& imported) {
  std::vector<llvm::StringRef> rules;
  for (const llvm::StringRef line : llvm::split(imported.text, '\n')) {
    if (StartsWith(line, "    ") && !StartsWith(line.trim(), "#")) rules.push_back(line.trim());
  }
  return llvm::join(rules, "; ");
}

// JSON is written here with single quotes, and with "$" for "SCMP_".
std::string Expand(std::string_view text) {
  std::string expanded;
  for (const char c : text) expanded += c == '$' ? "SCMP_" : std::string(1, c == '\'' ? '"' : c);
  return expanded;
}

std::string Oci(const std::string& fallback, const std::string& rules) {
  return "{'defaultAction': '$ACT_" + fallback + "', 'syscalls': [" + rules + "]}";
}

std::string Rule(const std::string& name, const std::string& action, const std::string& rest = "") {
  return "{'name': '" + name + "', 'action': '$ACT_" + action + "'" +
         (rest.empty() ? "" : ", " + rest) + "}";
}

std::string Arg(int index, const std::string& op, const std::string& value) {
  return "{'index': " + std::to_string(index) + ", 'op': '$CMP_" + op + "', 'value': " + value +
         "}";
}

std::string If(const std::string& args) { return "'args': [" + args + "]"; }

struct Row {
  std::string source;
  std::string rules;
  std::string warning;  // Empty if there must be none.
  ImportOptions options{};
};

void CheckRows(const std::vector<Row>& rows, Arch arch = Arch::kX86_64) {
  for (Row row : rows) {
    CAPTURE(row.source);
    row.options.arch = arch;
    const ImportedPolicy imported = Must(ImportText("p", Expand(row.source), row.options));
    CHECK(Rules(imported) == row.rules);
    const std::string warnings = llvm::join(imported.warnings, "\n");
    CHECK_THAT(warnings, Has(row.warning));
    CHECK(warnings.empty() == row.warning.empty());
  }
}

TEST_CASE("rules are imported as runc and libseccomp run them, with a warning") {
  const std::string one = If(Arg(0, "EQ", "1"));
  CheckRows({
      {Oci("ALLOW",
           Rule("dup2", "ERRNO",
                If(Arg(0, "GT", "1") + "," + Arg(0, "EQ", "0") + "," + Arg(1, "EQ", "7")))),
       "default allow; deny dup2 if oldfd > 1; deny dup2 if oldfd == 0; deny dup2 if newfd == 7",
       "joined with 'or'"},
      {Oci("ALLOW", Rule("dup", "LOG") + "," + Rule("dup", "KILL")), "default allow; log dup",
       "syscalls[1]: warning: this rule for 'dup' has no effect"},
      {Oci("ALLOW", Rule("dup", "KILL", one) + "," + Rule("dup", "LOG")), "default allow; log dup",
       "syscalls[0]: warning: this rule for 'dup' has no effect"},
      {Oci("ALLOW", Rule("dup", "LOG", one) + "," + Rule("dup", "KILL", one)),
       "default allow; log dup if oldfd == 1", "libseccomp keeps the first"},
      {Oci("ALLOW", Rule("dup", "ALLOW", one) + "," + Rule("dup", "ERRNO")),
       "default allow; deny dup", "runc skips it"},
      {Oci("ALLOW", Rule("dup2", "KILL", one) + "," + Rule("dup2", "LOG", If(Arg(1, "EQ", "2")))),
       "default allow; log dup2 if newfd == 2; kill-thread dup2 if oldfd == 1 and not (newfd == 2)",
       "the winner that libseccomp picks"},
  });
}

TEST_CASE("rules on which libseccomp may never finish do not hang the import") {
  const std::string low = "," + Arg(0, "LT", "3");
  const std::string profile =
      Oci("ERRNO",
          Rule("lseek", "ALLOW", If(Arg(2, "LE", "4294967298") + low)) + "," +
              Rule("lseek", "KILL", If(Arg(2, "EQ", "1"))) + "," +
              Rule("lseek", "ALLOW", If(Arg(2, "MASKED_EQ", "4294967298, 'valueTwo': 2") + low)));
  CHECK_THAT(ErrorText(ImportText("p", Expand(profile), {})), Has("cannot be stated exactly"));
}

TEST_CASE("conditions are imported at the widths that the kernel reads") {
  const auto deny = [](const std::string& name, const std::string& arg) {
    return Oci("ALLOW", Rule(name, "ERRNO", If(arg)));
  };
  CheckRows({
      {deny("ioctl", Arg(1, "EQ", "21522")), "default allow; deny ioctl if request == TIOCSTI",
       "setting upper bits evades"},
      {deny("ioctl", Arg(1, "MASKED_EQ", "4294967295, 'valueTwo': 21522")),
       "default allow; deny ioctl if request == TIOCSTI", ""},
      {deny("socket", Arg(0, "NE", "1")), "default allow; deny socket if domain != AF_UNIX", ""},
      {deny("openat", Arg(0, "NE", "18446744073709551516")),
       "default allow; deny openat if dirfd != AT_FDCWD", "is cut to that width"},
      {deny("dup", Arg(0, "GT", "4294967295")), "default allow", "never holds"},
      {deny("dup", Arg(0, "NE", "4294967297")), "default allow; deny dup", "always holds"},
      {deny("dup", Arg(3, "EQ", "1")), "default allow; deny dup if arg3:64 == 1", "no argument 3"},
  });
}

TEST_CASE("errno fields, actions and names of OCI profiles") {
  CheckRows({
      {"{'defaultAction': '$ACT_ERRNO', 'defaultErrnoRet': 38, 'syscalls': [" +
           Rule("dup", "ERRNO") + "," + Rule("tee", "ERRNO", "'errnoRet': 600") + "]}",
       "default deny with ENOSYS; deny dup; deny tee with 600", ""},
      {Oci("LOG", Rule("dup", "ERRNO", "'errno': 'EIO'")), "default log; deny dup with EIO",
       "as Podman reads it"},
      {Oci("LOG", Rule("dup", "ERRNO", "'errnoRet': 0")), "default log; deny dup with ENOSYS",
       "errno 0"},
      {Oci("LOG", Rule("dup", "NOTIFY")), "default log; deny dup with ENOSYS", "listener"},
      {Oci("LOG", Rule("dup", "TRACE")), "default log; trace dup", "number for the tracer"},
      {Oci("LOG", Rule("opnat", "TRAP")), "default log", "did you mean 'openat'"},
      {Oci("LOG", Rule("dup", "TRAP", "'arg': []")), "default log; trap dup",
       "did you mean 'args'"},
      {"{'DefaultAction': '$ACT_LOG', 'Syscalls': [{'Names': ['swapon', 'swapoff', 'nice'], "
       "'Action': '$ACT_KILL_PROCESS', 'args': null, 'comment': '\\n}\\u202e'}]}",
       "default log; kill nice; kill @swap", ""},
      {"{'ociVersion': '1.0.0', 'linux': {'seccomp': " + Oci("TRAP", "") + "}}", "default trap",
       "only 'linux.seccomp'"},
  });
}

TEST_CASE("clone3 and newer calls get what the source's tool gives them") {
  const std::string recent = Oci("ERRNO", Rule("file_setattr", "ALLOW"));
  CheckRows({
      {Oci("ERRNO", Rule("write", "ALLOW")), "default deny; allow write", "--runc-enosys"},
      {recent, "default deny; allow file_setattr; deny clone3", "cannot start threads"},
      {recent,
       "default deny; allow file_setattr; deny clone3; deny listns, rseq_slice_yield with ENOSYS",
       "cannot start threads",
       {.runc_enosys = true}},
  });
}

TEST_CASE("includes and excludes follow the capabilities, the kernel and the architecture") {
  const std::string profile =
      Oci("LOG", Rule("bpf", "ALLOW", "'includes': {'caps': ['CAP_BPF', 'CAP_KILL']}") + "," +
                     Rule("dup", "ALLOW", "'excludes': {'caps': ['CAP_BPF', 'CAP_KILL']}") + "," +
                     Rule("kcmp", "ALLOW", "'includes': {'minKernel': '4.10'}") + "," +
                     Rule("tee", "ALLOW", "'excludes': {'arches': ['amd64']}"));
  CheckRows({
      {profile, "default log; allow kcmp", ""},
      {profile, "default log", "", {.kernel = "4.9.0-3"}},
      {profile, "default log; allow bpf, kcmp", "", {.cap_add = {"cap_bpf"}}},
      {profile, "default log; allow kcmp", "", {.cap_add = {"ALL"}, .cap_drop = {"BPF"}}},
      {profile, "default log; allow dup, kcmp", "", {.cap_drop = {"all"}}},
  });
  CheckRows({{profile, "default log; allow kcmp, tee", ""}}, Arch::kAarch64);
}

TEST_CASE("Firecracker's filters become one policy for each thread") {
  const std::string threads =
      "{'a': {'default_action': 'kill_process', 'filter_action': 'allow', 'filter': ["
      "{'syscall': 'mmap', 'args': [{'index': 3, 'type': 'dword', 'op': 'eq', 'val': 34},"
      "{'index': 2, 'type': 'dword', 'op': {'masked_eq': 4}, 'val': 0}]}]},"
      "'b': {'mismatch_action': 'allow', 'match_action': {'errno': 5}, 'filter': ["
      "{'syscall': 'brk', 'args': [{'index': 0, 'type': 'qword', 'op': 'ge', 'val': 9}]}]}}";
  const std::string second = "default allow; deny brk with EIO if addr >= 9";
  CheckRows({
      {threads,
       "default kill; allow mmap if flags:32 == (MAP_ANONYMOUS | MAP_PRIVATE) and "
       "(prot & PROT_EXEC) == 0; " +
           second,
       ""},
      {threads, second, "", {.name = "b"}},
  });
}

TEST_CASE("minijail's syntax, as each of its two readers means it") {
  const std::string start = "default kill-thread; ";
  const std::string guarded = "dup: arg0 == 010; return EBADF";
  CheckRows({
      {"mmap: arg2 in ~PROT_EXEC && arg3 & MAP_SHARED|0x100 # why\nkill: \\\n 1",
       start + "allow kill; allow mmap if (prot & PROT_EXEC) == 0 and "
               "(flags & (MAP_GROWSDOWN | MAP_SHARED)) != 0",
       ""},
      {"openat: arg0 == AT_FDCWD", start + "allow openat if dirfd == AT_FDCWD", "negative"},
      {guarded, start + "allow dup if oldfd == 8; deny dup with EBADF if not (oldfd == 8)",
       "read as libminijail does"},
      {guarded,
       start + "deny dup with EBADF if oldfd == 8",
       "",
       {.format = ProfileFormat::kMinijailCompiler}},
      {"@denylist\nmount: 1", "default allow", "refuses nothing"},
      {"@denylist\nlseek: arg1 == 1; return 5", "default allow; deny lseek with EIO if offset == 1",
       ""},
      {"@default trap\n{ brk, open[arch=arm] }: { arg0 < 2; log, arg0 < 4; kill, return EIO }",
       "default trap; log brk if addr < 2; deny brk with EIO if not (addr < 2); "
       "kill-thread brk if addr < 4 and not (addr < 2)",
       ""},
      {"dup: arg0 == 1\ndup: arg0 == 2", start + "allow dup if oldfd in (1, 2)", "are joined"},
      {"dup: return EIO\ndup: 1", start + "deny dup with EIO", "p:1 decides every call"},
  });
}

TEST_CASE("minijail includes are found, and cannot loop") {
  const testing::Scratch scratch;
  const std::string main = scratch.Write("a/main.policy", "@include /opt/example/b.policy\ndup: 1");
  CHECK_THAT(ErrorText(ImportFile(main, {})), Has("main.policy:1: cannot find the included file"));
  scratch.Write("lib/b.policy", "@include ./c/c.policy");
  scratch.Write("lib/c/c.policy", "tee: 1");
  CHECK(Rules(Must(ImportFile(main, {.include_dirs = {scratch / "lib"}}))) ==
        "default kill-thread; allow dup, tee");
  scratch.Write("a/b.policy", "@include ./main.policy");
  CHECK_THAT(ErrorText(ImportFile(main, {})), Has("does a file include itself?"));
}

TEST_CASE("a profile reads the same however it was saved") {
  for (const std::string& lines : {Expand("{\n'defaultAction':\n'$ACT_LOG'}\n"),
                                   std::string("dup: arg0 == 1 \\\n || arg0 == 2\ntee: 1\n")}) {
    std::string windows = "\xef\xbb\xbf";
    std::string wide = "\xff\xfe";
    for (const char c : lines) {
      windows += c == '\n' ? "\r\n" : std::string(1, c);
      wide += {c, '\0'};
    }
    const std::string expected = Must(ImportText("p", lines, {})).text;
    CHECK(Must(ImportText("p", windows, {})).text == expected);
    CHECK(Must(ImportText("p", wide, {})).text == expected);
  }
}

TEST_CASE("what cannot be imported is refused with its place and cause") {
  std::string many = "dup: arg0 == 0";
  for (int i = 0; i < 50'000; ++i) many += "||arg0 == 1";
  const std::pair<std::string, std::string> rows[] = {
      {"", "p: this file has no rules"},
      {"{'a': 1}", "not a seccomp profile"},
      {"{\n'defaultAction': ,}", "line 2, column 18"},
      {std::string(100'000, '['), "nests more than 64"},
      {"{'syscalls': [1,\n]}", "no comma after the last item"},
      {"{'a': 1 // b\n}", "JSON has no comments"},
      {"{“a”: 1}", "(U+201C); strings take straight double quotes"},
      {"dup:\u00a01", "(U+00A0); use a plain space"},
      {"{'syscalls': []}", "defaultAction: missing"},
      {"{'ociVersion': '1.0.0'}", "no 'linux.seccomp'"},
      {Oci("ALOW", ""), "defaultAction: unknown action 'SCMP_ACT_ALOW'"},
      {Oci("LOG", Rule("dup", "TRAP", "'names': ['tee']")), "not both"},
      {Oci("LOG", Rule("dup", "TRAP", If(Arg(6, "EQ", "0")))), "args[0].index: expected a whole"},
      {Oci("LOG", Rule("dup", "TRAP", If(Arg(0, "EQ", "-1")))), "found -1"},
      {"{'t': {'default_action': 'trap', 'filter_action': 'log', 'filter': [{'syscall': 'x'}]}}",
       "t.filter[0]: unknown syscall 'x'"},
      {"dup: 1\ndup2 1", "p:2: expected ':', found '1'"},
      {"dup: arg0 == NO_SUCH", "unknown constant 'NO_SUCH'"},
      {"dup: arg0 == " + std::string(100'000, '('), "nest too deeply"},
      {many, "the limit is 50000"},
  };
  for (const auto& [source, message] : rows) {
    CHECK_THAT(ErrorText(ImportText("p", Expand(source), {})), Has(message));
  }
  CHECK_THAT(ErrorText(ImportText("p", "dup: 1", {.cap_add = {"BPF"}})), Has("only to Docker"));
}

}  // namespace
}  // namespace cordon
