// `cmake --install` into a folder, used from there. tools/try-packages does so for the packages.
#include <filesystem>

#include "runtime-enforcer/testing/site.h"

namespace cordon::testing {
namespace {

class Installed {
 public:
  Installed() {
    // Installing writes in the build tree, and tests run side by side.
    const ProcessResult result = Run({"flock", BuiltPath("packaging"), CORDON_CMAKE, "--install",
                                      BuiltPath(""), "--prefix", scratch / "the prefix"});
    INFO(result.err);
    REQUIRE(result.status == 0);
    scratch.Write("p.cordon", "policy p extends std.base { isolation namespace }\n");
  }

  // $P is the prefix.
  ProcessResult Shell(const std::string& script, const std::string& shell = "bash") const {
    ProcessResult result =
        Run({shell, "-c", script}, {.cwd = scratch.path(),
                                    .env = {{"P", scratch / "the prefix"},
                                            {"PATH", scratch / "the prefix/bin:/usr/bin:/bin"},
                                            {"HOME", scratch.path()},
                                            {"CORDON_HOME", scratch / "store"}}});
    UNSCOPED_INFO(script << "\n" << result.out << result.err);
    return result;
  }

  Scratch scratch;
};

TEST_CASE("the installed program finds its helpers, and the profile names it") {
  const Installed cordon;
  CHECK(cordon.Shell("cordon exec $(cordon run -p p.cordon --detach) -- echo hi; cordon stop last")
            .out == "hi\n");
  CHECK_THAT(Read(cordon.scratch / "the prefix/share/cordon/apparmor/cordon"),
             Has("profile cordon \"" + cordon.scratch / "the prefix/bin/cordon\" "));
  CHECK(cordon.Shell("ls \"$P\"/include/cordon").out == "compiler.h\nverifier.h\n");
}

TEST_CASE("the manual's shell examples for agent builders run as they are installed") {
  const Installed cordon;
  const ProcessResult result = cordon.Shell(R"(cd "$P/share/doc/cordon"
    sed -n '/^```sh$/,/^```$/p' docs/guides/{agents,calls}.md | grep -v '^```' | sh -e)");
  CHECK(result.status == 0);
  CHECK_THAT(result.out, Has("tried to write /usr/x") && Has("\n42\n") && Has("cat answer"));
}

TEST_CASE("each command has a man page with each of its flags") {
  if (!IsOnPath("mandoc")) CORDON_SKIP("mandoc is not installed");
  const Installed cordon;
  const ProcessResult result = cordon.Shell(R"sh(
    cd "$P/share/man/man1"
    mandoc -T lint -W warning *.1 | grep -v 'missing date'
    for words in "" $(cordon complete -- "" | cut -f1) "audit query"; do
      page=$(mandoc -T ascii -O width=300 "$(echo cordon $words | tr ' ' -).1" | sed 's/.\x08//g')
      for flag in $(cordon $words --help | grep -o -- '^ *[-a-z,]*--[a-z-]*' | grep -o -- '--[a-z-]*'); do
        [[ $page == *"$flag"* ]] || echo "$words lacks $flag"
      done
    done
    mandoc -T ascii cordon-exec.1 | sed 's/.\x08//g' | grep -m1 -o 'cordon exec .*')sh");
  CHECK(result.out == "cordon exec [OPTION...] RUN -- COMMAND...\n");
  CHECK(result.err.empty());
}

TEST_CASE("bash completes commands, flags, choices and runs") {
  const Installed cordon;
  const auto complete = [&](const std::string& words) {
    return cordon
        .Shell(
            "source \"$P/share/bash-completion/completions/cordon\"; compopt() { echo $2; }; "
            "COMP_WORDS=(cordon " +
            words +
            "); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); "
            "_cordon; echo ${COMPREPLY[*]}")
        .out;
  };
  CHECK(complete("audit q") == "query\n");
  CHECK(complete("run -p run --deta") == "--detach\n");
  CHECK(complete("run --detach --isolation g") == "gvisor\n");
  CHECK(complete("stop ''") == "last\n");
  CHECK(complete("check ''") == "default\n\n");
  CHECK(complete("run -p ''") == "default\n\n");
  CHECK_THAT(complete("run -p x -- sha256s"), Has("sha256sum"));
  CHECK(complete("zzz") == "\n");
}

TEST_CASE("fish completes") {
  if (!IsOnPath("fish")) CORDON_SKIP("fish is not installed");
  const Installed cordon;
  CHECK(cordon
            .Shell(R"(source "$P/share/fish/vendor_completions.d/cordon.fish"
                      for line in 'audit q' 'run --isolation g' 'check p.'
                        complete --do-complete "cordon $line" | cut -f1
                      end)",
                   "fish")
            .out == "query\ngvisor\np.cordon\n");
}

TEST_CASE("zsh completes") {
  if (!IsOnPath("zsh")) CORDON_SKIP("zsh is not installed");
  const Installed cordon;
  // Completion works only in a line that is being edited on a terminal.
  CHECK_THAT(cordon
                 .Shell(R"(zmodload zsh/zpty; zpty shell zsh -f -i
      zpty -w shell 'fpath=($P/share/zsh/site-functions $fpath); autoload compinit; compinit -uD'
      zpty -w shell $'cordon audit que\t--verd\tx --could-read p.c\t\C-aprint -r >line \nexit'
      zpty -r shell > /dev/null; cat line)",
                        "zsh")
                 .out,
             Has("cordon audit query --verdict x --could-read p.cordon"));
}

TEST_CASE("find_package gives a program the compiler and the verifier") {
  const Installed cordon;
  REQUIRE(cordon
              .Shell("set -e; '" CORDON_CMAKE "' -G Ninja -B gate -DCMAKE_PREFIX_PATH=\"$P\" -S '" +
                     SourcePath("library/example") + "'; '" CORDON_CMAKE "' --build gate")
              .status == 0);
  const auto gate = [&](const std::string& words) { return cordon.Shell("gate/gate " + words); };
  // Clang also emits the interface's inline destructors.
  const ProcessResult exported = cordon.Shell(R"(nm -gC --defined-only "$P"/lib*/libcordon.a |
    grep -o ' [A-Za-z] [^(]*' | grep -v '^ W cordon::v1::' | LC_ALL=C sort)");
  CHECK(exported.out ==
        " T cordon::v1::CompilePolicy\n T cordon::v1::VerifyEvidenceBundle\n"
        " T cordon::v1::VerifyPolicyBundle\n T cordon::v1::VerifyStore\n");

  CHECK_THAT(gate("compile p.cordon ours").out, Has("bpf/seccomp.bpf\n"));
  CHECK(cordon.Shell("cordon compile p.cordon --target bpf -o its && diff -r ours its").status ==
        0);
  cordon.scratch.Write("bad.cordon", "policy p { syscalls { allow opnat } }\n");
  const ProcessResult bad = gate("compile bad.cordon none");
  CHECK(bad.status == 1);
  CHECK_THAT(bad.err, Has("bad.cordon:1:29: error: unknown syscall 'opnat'"));
  CHECK_FALSE(std::filesystem::exists(cordon.scratch / "none"));
  CHECK_THAT(gate("compile absent.cordon none").err, Has("No such file"));

  REQUIRE(cordon
              .Shell("set -e; cordon run -p p.cordon -- true; cordon sign ours; "
                     "cordon audit bundle last -o evidence; cp store/keys/signing.pub key; "
                     "CORDON_HOME=other cordon run -p p.cordon -- true")
              .status == 0);
  for (const auto& [words, file] :
       {std::pair<std::string, std::string>{"policy ours", "ours/bpf/seccomp.bpf"},
        {"store store", "store/runs/*/*/events.jsonl"},
        {"evidence evidence", "evidence/events.jsonl"}}) {
    CAPTURE(words);
    CHECK(gate(words + " key").status == 0);
    CHECK(gate(words + " other/keys/signing.pub").status == 1);
    CHECK(gate(words + " absent").status == 1);
    REQUIRE(cordon.Shell("f=$(ls " + file + ") && chmod u+w $f && echo {} >> $f").status == 0);
    const ProcessResult changed = gate(words + " key");
    CHECK(changed.status == 1);
    CHECK_FALSE(changed.err.empty());
  }
}

}  // namespace
}  // namespace cordon::testing
