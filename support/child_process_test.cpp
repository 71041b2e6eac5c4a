#include "support/child_process.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdlib>

#include "support/files.h"
#include "support/search_path.h"
#include "support/testing/catch.h"
#include "support/testing/process.h"
#include "support/testing/scratch.h"

namespace cordon {
namespace {

using namespace std::chrono_literals;
using testing::Must;

Captured Shell(const std::string& script, ChildOptions options = {},
               const CaptureOptions& capture = {}) {
  return Must(Capture({"/bin/sh", "-c", script}, std::move(options), capture));
}

// True for a zombie too, since an orphan's new parent may never wait for it.
bool HasEnded(const std::string& pid) {
  const std::string stat = ToOptional(ReadFile("/proc/" + pid + "/stat", 4096)).value_or(") Z");
  return stat.find(") Z") != std::string::npos;
}

TEST_CASE("a capture has the program's streams and its exit") {
  const Captured run = Shell("tr a-z A-Z; echo bad >&2; exit 3", {}, {.input = "text"});
  CHECK(run.out == "TEXT");
  CHECK(run.err == "bad\n");
  CHECK(run.exit.ShellCode() == 3);
  CHECK(run.exit.Describe() == "exited with status 3");
  CHECK(Shell("echo a; echo b >&2", {}, {.merge_errors = true}).out == "a\nb\n");
  const Captured killed = Shell("kill -TERM $$");
  CHECK(killed.exit.ShellCode() == 143);
  CHECK(killed.exit.Describe() == "was killed by signal 15");

  const std::string much(1 << 20, 'x');
  const Captured both = Shell("tee /dev/stderr", {}, {.input = much});
  CHECK((both.ok() && both.out == much && both.err == much));
}

TEST_CASE("a capture ends the program at its limits, and does not wait for a daemon") {
  const Captured endless = Shell("exec yes", {}, {.max_bytes = 5});
  CHECK(endless.exceeded == Captured::Limit::kSize);
  CHECK(endless.out == "y\ny\ny");
  CHECK(Shell("printf 12345", {}, {.max_bytes = 5}).ok());
  CHECK_FALSE(Shell("printf 123456", {}, {.max_bytes = 5}).ok());
  for (const char* const script : {"exec sleep 1000", "exec sleep 1000 >&- 2>&-"})
    CHECK(Shell(script, {}, {.time_limit = 20ms}).exceeded == Captured::Limit::kTime);

  const Captured parent = Shell("sleep 1000 & printf $!");
  CHECK(parent.ok());
  CHECK(::kill(std::stoi(parent.out), SIGKILL) == 0);
}

TEST_CASE("a program that cannot start is an error that names the cause") {
  CHECK(llvm::toString(Capture({"/no/such"}).takeError()) ==
        "cannot start '/no/such': No such file or directory");
  CHECK(llvm::toString(Capture({"no-such-tool"}).takeError()) ==
        std::string("'no-such-tool' is not in any of ") + kSystemPath);
  CHECK(llvm::errorToBool(Capture({"true"}, {.folder = "/no/such"}).takeError()));
}

TEST_CASE("a child gets the name, environment and folder that it is given") {
  CHECK(Must(Capture({"/usr/bin/env"}, {.environment = Variables{{"A", "1"}, {"B", "2"}},
                                        .variables = {{"B", "x=y"}}}))
            .out == "A=1\nB=x=y\n");
  CHECK(Must(Capture({"/usr/bin/env"}, {.environment = Variables{}})).out.empty());
  CHECK(Shell("echo $0 $A $PATH; pwd", {.name = "me", .variables = {{"A", "1"}}, .folder = "/usr"})
            .out == "me 1 " + OwnVariables().at("PATH") + "\n/usr\n");
}

TEST_CASE("descriptors can be swapped, and the others closed") {
  const UniqueFd a = Must(MemoryFile("a"));
  const UniqueFd b = Must(MemoryFile("b"));
  const UniqueFd other(::open("/dev/null", O_RDONLY));
  const std::string read = "cd /proc/$$/fd; cat " + std::to_string(a.get()) + " " +
                           std::to_string(b.get()) + "; readlink 40 " + std::to_string(other.get());
  ChildOptions options{
      .descriptors = {{a.get(), b.get()}, {b.get(), a.get()}, {40, ChildOptions::kDevNull}}};
  CHECK(Shell(read, options).out == "ba/dev/null\n/dev/null\n");
  options.close_others = true;
  CHECK(Shell(read, options).out == "ba/dev/null\n");
}

TEST_CASE("a caller's blocked and ignored signals harm neither the child nor its status") {
  Must(RunInChild([]() -> llvm::Error {
    sigset_t term;
    ::sigemptyset(&term);
    ::sigaddset(&term, SIGTERM);
    ::sigprocmask(SIG_BLOCK, &term, nullptr);
    ::signal(SIGPIPE, SIG_IGN);
    ::signal(SIGCHLD, SIG_IGN);
    std::string codes;
    for (const bool keep : {false, true}) {
      for (const int signal : {SIGTERM, SIGPIPE}) {
        CORDON_ASSIGN(ChildProcess child,
                      ChildProcess::Fork([&] { return ::raise(signal); }, {.keep_signals = keep}));
        CORDON_ASSIGN(const ChildExit exit, child.Wait());
        codes += std::to_string(exit.ShellCode()) + " ";
      }
    }
    return codes == "143 141 0 0 " ? llvm::Error::success() : MakeError(codes);
  }));
}

TEST_CASE("a child ends with its owner, and so does its own group") {
  const UniqueFd output = Must(MemoryFile());
  const auto printed = [&] { return testing::Read("/dev/fd/" + std::to_string(output.get())); };
  pid_t pid = -1;
  {
    const ChildProcess child = Must(ChildProcess::Spawn(
        {"sh", "-c", "sleep 1000 & printf $!; wait"},
        {.descriptors = {{STDOUT_FILENO, output.get()}}, .group = ChildOptions::Group::kOwn}));
    pid = child.pid();
    CHECK_FALSE(child.EndsWithin(1ms));
    REQUIRE(testing::Eventually([&] { return !printed().empty(); }));
  }
  CHECK(::waitpid(pid, nullptr, WNOHANG) == -1);
  CHECK(testing::Eventually([&] { return HasEnded(printed()); }));
}

TEST_CASE("a child that someone else waited for gets no signal") {
  const ChildProcess child = Must(ChildProcess::Fork([] { return 0; }));
  CHECK(child.EndsWithin(60s));
  CHECK(child.Signal(0));
  REQUIRE(::waitpid(child.pid(), nullptr, 0) == child.pid());
  CHECK_FALSE(child.Signal(0));
}

TEST_CASE("a death signal ends a child whose parent has gone") {
  const std::string orphan = llvm::toString(RunInChild([]() -> llvm::Error {
    CORDON_ASSIGN(ChildProcess child,
                  ChildProcess::Spawn({"sleep", "1000"}, {.death_signal = SIGKILL}));
    return MakeError(std::to_string(child.Release()));
  }));
  REQUIRE(std::stoi(orphan) > 0);
  CHECK(testing::Eventually([&] { return HasEnded(orphan); }));
}

TEST_CASE("a function in a child gives its error, or how the child died") {
  CHECK(llvm::toString(RunInChild([] { return MakeError("no"); })) == "no");
  CHECK(llvm::toString(RunInChild([]() -> llvm::Error { ::_exit(::raise(SIGKILL)); })) ==
        "a child process was killed by signal 9");
}

TEST_CASE("a tool never comes from PATH, and a chosen program never from a relative folder") {
  const testing::Scratch scratch;
  REQUIRE(::chmod(scratch.Write("bin/sh", "#!/bin/sh\necho planted\n").c_str(), 0755) == 0);
  scratch.Write("plain/sh", "");
  scratch.Write("folder/sh/file", "");
  const std::string path =
      "bin:" + scratch / "plain:" + scratch / "folder:" + scratch / "bin/:/usr/bin";
  const auto look = []() -> llvm::Error {
    CORDON_ASSIGN(const Captured tool, Capture({"sh", "-c", "echo $PATH"}));
    return MakeError(tool.out + FindOnPath("sh").value_or(""));
  };
  CHECK(
      llvm::toString(RunInChild(look, {.variables = {{"PATH", path}}, .folder = scratch.path()})) ==
      kSystemPath + ("\n" + scratch / "bin/sh"));
}

}  // namespace
}  // namespace cordon
