// The `python` section, in a real interpreter with real releases of RestrictedPython.
#include <filesystem>
#include <sstream>

#include "runtime-enforcer/testing/conformance/table.h"
#include "runtime-enforcer/testing/restricted_python.h"
#include "runtime-enforcer/testing/site.h"

namespace cordon::testing {
namespace {

namespace fs = std::filesystem;

// `rules` is on line 2, and `more` on line 3.
void WritePolicy(const Site& site, const std::string& rules, const std::string& more = "") {
  site.Write("p.cordon", "policy p extends std.restricted-python {\npython { " + rules + " }\n" +
                             more + "\nisolation language; mounts { read \".\" }\n}\n");
}

ProcessResult Python(const Site& site, const std::string& code, const Words& flags = {}) {
  return site.Run({kPython, "-c", code}, flags);
}

Words Refusals(const Site& site) {
  return site.Events({"access", "target", "rule", "line"}, "python");
}

TEST_CASE("the formula example runs ordinary Python, at each level on this kernel") {
  Site site = Site::ForEachUser();
  CORDON_INSTALL(site);
  site.Write("p.cordon", Read(SourcePath("policies/examples/formula.cordon")));
  site.Write("RestrictedPython.py", "raise SystemExit('the current folder was searched')");
  site.Write("job.py", R"py(
import json, statistics as stats
from datetime import datetime
class Base:
    def __init__(self): self.counts = {}
class Tally(Base):
    def __init__(self):
        super().__init__()
        self.total = 0
    def __repr__(self): return "{0.total} {1:>{2}}".format(self, len(self.counts), 2)
def add(tally, *numbers):
    for index, n in enumerate(numbers):
        tally.counts.setdefault(n, 0)
        tally.counts[n] += 1
        tally.total += n
if __name__ == "__main__":
    numbers, tally = json.loads(input()), Tally()
    add(tally, *numbers)
    print(tally, stats.median(numbers), datetime.strptime("2001", "%Y").strftime("%y"))
    raise SystemExit(7)
)py");
  site.options.input = "[1, 2, 2]\n";
  const std::string level = GENERATE("language", "process", "namespace");
  const ProcessResult run = site.Run({kPython, "-uB", "job.py"},
                                     {"--isolation", level, "--accept-missing", "pid-namespace"});
  CHECK(run.out == "5  2 2 01\n");
  CHECK(run.err.empty());
  CHECK(run.status == 7);
  CHECK(site.Record("/isolation") == level);
  CHECK(site.Cordon({"audit", "verify"}).status == 0);
  CHECK(Python(site, "import os", {"--isolation", level, "--accept-missing", "pid-namespace"})
            .status == 1);
  CHECK(Refusals(site) == Words{"import os default 1"});
}

TEST_CASE("each way to a name that is not granted is refused, and is an event even if caught") {
  const Site site = Site::ForEachUser();
  CORDON_INSTALL(site, GENERATE("8.0", "9.0"));
  WritePolicy(site,
              "allow import json, random, statistics, operator, string, os.path, collections; "
              "deny import collections.abc, random.seed; deny attribute upper; deny builtin zip");
  const std::vector<std::pair<std::string, std::string>> attempts = {
      {"import subprocess", "import subprocess default"},
      {"import os", "import os default"},
      {"from os import system", "import os.system default"},
      {"import os.path; os.path.join('a'); os.system", "import os default"},
      {"import os.path; os.path.sys", "import sys default"},
      {"import collections.abc", "import collections.abc p.cordon:2"},
      {"from collections import abc", "import collections.abc p.cordon:2"},
      {"import collections; collections.abc", "import collections.abc p.cordon:2"},
      {"from random import seed", "import random.seed p.cordon:2"},
      {"from . import x", "import . default"},
      {"import statistics; statistics.sys", "import sys default"},
      {"from statistics import sys", "import sys default"},
      {"from json.tool import Path", "import pathlib default"},
      {"import random; getattr(random, '_os')", "attribute _os default"},
      {"getattr((), '__cl' + 'ass__')", "attribute __class__ default"},
      {"getattr((x for x in ()), 'gi_frame')", "attribute gi_frame default"},
      {"'{0.__class__}'.format(1)", "attribute __class__ default"},
      {"str.format('{0:{0.__doc__}}', 1)", "attribute __doc__ default"},
      {"'{a.__dict__}'.format_map({'a': 1})", "attribute __dict__ default"},
      {"import operator; operator.attrgetter", "attribute attrgetter default"},
      {"from string import Formatter", "attribute Formatter default"},
      {"'a'.upper()", "attribute upper p.cordon:2"},
      {"import json; json.loads = 1", "attribute loads default"},
      {"import json; setattr(json.JSONDecoder, 'decode', 1)", "attribute decode default"},
      {"open('/etc/passwd')", "builtin open default"},
      {"f = eval", "builtin eval default"},
      {"zip()", "builtin zip p.cordon:2"},
  };
  std::string code;
  Words expected;
  for (const auto& [attempt, event] : attempts) {
    code +=
        "try: " + attempt + "\nexcept (ImportError, AttributeError, NameError): print(end='.')\n";
    expected.push_back(event + " " + std::to_string(2 * expected.size() + 1));
  }
  const ProcessResult run = Python(site, code, {"--accept-missing", "mounts"});
  CHECK(run.out == std::string(attempts.size(), '.'));
  CHECK(Refusals(site) == expected);
  CHECK_THAT(run.err, Has("  import subprocess, on line 1: denied by default\n"
                          "    to allow it, add to python { }: allow import subprocess\n"));
}

TEST_CASE("a denial holds under another module's name for the thing") {
  const Site site = Site::ForThisUser();
  CORDON_INSTALL(site);
  WritePolicy(site,
              "allow import builtins, json, math, statistics; "
              "deny import math.sqrt, json.decoder; deny builtin zip");
  const ProcessResult run = Python(site, R"py(import json, statistics
print(json.dumps(statistics.stdev([1, 2, 3])))
try: statistics.sqrt
except ImportError: pass
try: json.JSONDecoder
except ImportError: pass
try: from builtins import zip
except NameError: pass
try: from builtins import eval as run
except NameError: pass
from builtins import getattr as get
get((), "__class__"))py",
                                   {"--accept-missing", "mounts"});
  CHECK(run.out == "1.0\n");
  CHECK(site.Events({"access", "target", "rule"}, "python") ==
        Words{"import math.sqrt p.cordon:2", "import json.decoder.JSONDecoder p.cordon:2",
              "builtin zip p.cordon:2", "builtin eval default", "attribute __class__ default"});
}

TEST_CASE("the guard's str.format gives what Python's does") {
  const Site site = Site::ForThisUser();
  CORDON_INSTALL(site);
  WritePolicy(site, "");
  const std::string code = R"py(
for text in "{.real} {.real} {[0]}", "{:{}} {[0]}", "{1} {0.real} {n!r}", "{} {0}", "{0} {.real}":
    try: print(text.format(1, 2, [3], n="x"))
    except ValueError: print("ValueError"))py";
  const ProcessResult plain = Run({site / kPython, "-c", code}, site.options);
  REQUIRE(plain.status == 0);
  CHECK(Python(site, code).out == plain.out);
}

TEST_CASE("doctor tries level language with the python3 on PATH") {
  Site site = Site::ForThisUser();
  const auto [version, said] = GENERATE(table<std::string, std::string>(
      {{"9.0", "level-language   ok "}, {"7.4", "RestrictedPython 7.4, and code can"}}));
  CORDON_INSTALL(site, version);
  fs::create_symlink("python", site / "env/bin/python3");
  site.options.env["PATH"] = site / "env/bin";
  CHECK_THAT(site.Cordon({"doctor"}).out, Has(said));
}

TEST_CASE("source outside the subset does not start") {
  const Site site = Site::ForEachUser();
  CORDON_INSTALL(site, GENERATE("8.0", "9.0"));
  WritePolicy(site, "");
  const ProcessResult run = Python(site,
                                   "print('ran')\n().__class__\ndef f(_getattr_, /): pass\n"
                                   "try: pass\nexcept* Exception: pass\n"
                                   "class A:\n def __del__(self): pass\n");
  CHECK(run.out.empty());
  CHECK(run.status == 1);
  CHECK(site.Events({"access", "line"}, "python") ==
        Words{"attribute 2", "syntax 3", "syntax 4", "attribute 7"});
}

TEST_CASE("an old or absent RestrictedPython runs nothing") {
  const Site site = Site::ForEachUser();
  CORDON_INSTALL(site, "7.4");
  WritePolicy(site, "");
  const auto refused = [&](const Words& command, const std::string& why) {
    const ProcessResult run = site.Run(command);
    CHECK(run.out.empty());
    CHECK(run.status == 125);
    CHECK_THAT(run.err, Has(why));
  };
  refused({kPython, "-c", "print(1)"}, "RestrictedPython 7.4, and code can escape");
  refused({kPython, "-S", "-c", "print(1)"}, "has no RestrictedPython");
  fs::create_symlink("/bin/true", site / "python3");
  refused({"./python3", "job.py"}, "before it had loaded the guard");
  site.Write("p.cordon", "policy p { isolation language; python { allow import math } }");
  refused({"python3", "-S", "-c", "print(1)"}, "error: this Python has no RestrictedPython");
}

TEST_CASE("what level language or the guard cannot hold is refused by name") {
  const Site site = Site::ForEachUser();
  const auto refused = [&](const std::string& more, const Words& command, const std::string& why,
                           const Words& flags = {}) {
    WritePolicy(site, "allow import math", more);
    const ProcessResult run = site.Run(command, flags);
    CHECK(run.status == 125);
    CHECK_THAT(run.err, Has(why));
  };
  const Words python = {"python3", "-c", "1"};
  refused("", {"sh", "-c", "true"}, "level language holds only Python");
  refused("", {"true"}, "p.cordon:2: the `python` section cannot hold",
          {"--isolation", "namespace"});
  refused("", python, "p.cordon:2: the `python` section cannot hold: the guard does not reach",
          {"--isolation", "microvm"});
  refused("", {"python3", "-m", "os"}, "option '-m' cannot be guarded");
  refused("", {"python3", "-ui", "job.py"}, "option '-ui' cannot be guarded");
  refused("env { set PYTHONINSPECT = \"1\" }", python, "p.cordon:3: PYTHONINSPECT");
  refused("python { allow builtin open }", python, "p.cordon:3: at level language, 'open' may");
  refused("python { allow import pathlib }", python, "--accept-missing mounts");
  refused("mounts { hide \"/etc/passwd\" }", python,
          "p.cordon:3: level language cannot hold `hide`");
  refused("user \"a\"", python, "p.cordon:3: level language cannot hold `user`");
  refused("network { allow \"example.com\" }", python, "p.cordon:3: this network rule");
  WritePolicy(site, "");
  CHECK(site.Run({"true"}, {"--isolation", "namespace", "--accept-missing", "python"}).status == 0);
  CHECK(site.Record("/accepted_missing/0") == "python");
}

TEST_CASE("level language holds time, variables and the network, and folds a flood") {
  Site site = Site::ForEachUser();
  CORDON_INSTALL(site);
  site.options.env["MADE_UP"] = "x";
  site.Write("p.cordon", R"(policy p {
    isolation language
    python { allow import os, socket; allow builtin print, range }
    resources { time 30s }
    audit { alert stray on python matching "ctypes" stop }
  })");
  const Words flags = {"--accept-missing", "mounts"};
  const ProcessResult run =
      Python(site, "import os, socket\nprint('MADE_UP' in os.environ)\nsocket.socket()", flags);
  CHECK(run.out == "False\n");
  CHECK(site.Events() == Words{"deny socket default"});

  CHECK_THAT(Python(site, "for i in range(5000):\n try: len\n except NameError: pass", flags).err,
             Has("builtin len, on line 2: denied by default, 5000 times"));
  CHECK(Refusals(site).size() < 30);

  Python(site, "try: import ctypes\nexcept ImportError: pass\nwhile True: pass", flags);
  CHECK(site.Record("/outcome/kind") == "alert");

  WritePolicy(site, "", "resources { time 200ms }");
  CHECK(Python(site, "while True: pass").status == 124);
}

TEST_CASE("target restricted-python is a module for a host program") {
  const Site site = Site::ForEachUser();
  CORDON_INSTALL(site);
  const Words compile = {"compile", "p.cordon", "--target", "restricted-python", "-o", "out"};
  WritePolicy(site, "allow import math");
  REQUIRE(site.Cordon(compile).status == 0);
  const ProcessResult host = Run({site / kPython, "-c", R"py(
import os, sys
sys.path.insert(0, "out/restricted-python")
import cordon_guard
print(cordon_guard.run("import math; root = math.sqrt(n)", names={"n": 9})["root"])
try:
    cordon_guard.run("handed.getcwd()", names={"handed": os}, on_refusal=lambda r: print(r.name))
except cordon_guard.Refused as error:
    print(error)
)py"},
                                 site.options);
  CHECK(
      host.out ==
      "3.0\nos\nimport os: refused by default; to allow it, add to python { }: allow import os\n");
  CHECK(
      Run({site / kPython, "out/restricted-python/cordon_guard.py", "-c", "print(1)"}, site.options)
          .out == "1\n");

  WritePolicy(site, "allow import os");
  CHECK_THAT(site.Cordon(compile).err, Has("`allow import os` at p.cordon:2"));
}

// The conformance suite's probes are native code. These are the same attempts in Python, where each
// is refused before it reaches the kernel.
constexpr const char* kProbes = R"py(
def syscall(): import os; os.getpriority(0, 0)
def read(): open("p.cordon")
def write(): open("new", "w")
def connection(): import socket; socket.socket()
def pids(): import multiprocessing; multiprocessing.Pool(48)
for probe in syscall, read, write, connection, pids:
    try: probe(); print("ok")
    except ImportError: print("ImportError")
    except NameError: print("NameError")
)py";

using Row = std::vector<std::optional<std::string>>;

Row RowOf(const ProcessResult& probes) {
  Row row;
  std::istringstream lines(probes.out);
  for (std::string line; std::getline(lines, line);) row.emplace_back(line);
  REQUIRE(row.size() == 5);
  return row;
}

TEST_CASE("level language conforms") {
  const Site site = Site::ForThisUser();
  CORDON_INSTALL(site);
  WritePolicy(site, "allow import math");
  Row row = RowOf(Python(site, kProbes));
  bool journalled = Refusals(site).size() == row.size();

  WritePolicy(site, "allow import math", "resources { memory 128MiB }");
  const ProcessResult memory =
      Python(site, "b'a' * (16 << 20); print('ok', flush=True); b'a' * (256 << 20)");
  if (memory.err.find("cannot enforce `memory`") != std::string::npos) {
    row.emplace_back();
  } else {
    CHECK(memory.out == "ok\n");
    row.emplace_back("exit " + std::to_string(memory.status));
    journalled &= site.Events({"verdict", "target"}, "resource").at(0) == "kill memory";
  }
  WritePolicy(site, "allow import math", "resources { time 200ms }");
  row.emplace_back("exit " + std::to_string(Python(site, "while True: pass").status));
  journalled &= site.Record("/outcome/kind") == "time-limit";
  row.emplace_back(journalled ? "all" : "not all");
  if (conformance::CheckRow("level `language`", row))
    CORDON_SKIP("in part: no cgroup can be made here");
}

TEST_CASE("target restricted-python conforms") {
  const Site site = Site::ForThisUser();
  CORDON_INSTALL(site);
  const Words compile = {"compile", "p.cordon", "--target", "restricted-python", "-o", "out"};
  WritePolicy(site, "allow import math");
  REQUIRE(site.Cordon(compile).status == 0);
  Row row = RowOf(
      Run({site / kPython, "out/restricted-python/cordon_guard.py", "-c", kProbes}, site.options));
  for (const std::string limit : {"memory 128MiB", "time 1s"}) {
    WritePolicy(site, "allow import math", "resources { " + limit + " }");
    const ProcessResult result = site.Cordon(compile);
    CHECK_THAT(result.err, Has("p.cordon:3"));
    row.emplace_back(result.status == 1 ? "rule refused" : "rule passed over");
  }
  row.emplace_back("no");
  conformance::CheckRow("target `restricted-python`", row);
}

}  // namespace
}  // namespace cordon::testing
