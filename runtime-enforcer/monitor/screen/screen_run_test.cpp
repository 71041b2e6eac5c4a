// What output can do to a real terminal, which here is tmux.
#include <llvm/ADT/StringExtras.h>

#include "runtime-enforcer/testing/at_level.h"

namespace cordon::testing {
namespace {

// Runs `script` in a tmux of its own, where $RUN runs a command under p.cordon. Afterwards the file
// `typed` has what the terminal typed for the next program, and `settings` is as `before`.
class Tmux {
 public:
  Tmux(const Site& site, const Words& flags, const std::string& script) : site_(site) {
    site.Write("tmux.conf", "set -g set-clipboard on\nset -g default-shell /bin/sh\n");
    site.Write("script", "RUN='" + llvm::join(site.RunLine({}, flags), " ") +
                             "'; stty -g > before\n" + script +
                             "\nstty -g > settings; stty raw min 0 time 3; cat > typed\n"
                             "touch done; exec sleep 600\n");
    Ask("-f tmux.conf new-session -d -x 80 -y 24 sh script");
  }
  Tmux(const Tmux&) = delete;
  Tmux& operator=(const Tmux&) = delete;
  ~Tmux() { Ask("kill-server"); }

  std::string Ask(const std::string& command) const {
    return site_.Script("tmux -S tmux.socket " + command).out;
  }
  void Await(const std::string& file) const {
    site_.Script("for i in $(seq 2400); do test -e " + file + " && break; sleep 0.05; done");
    INFO(Screen());
    REQUIRE(::access((site_ / file).c_str(), F_OK) == 0);
  }
  std::string Screen() const { return Ask("capture-pane -pJ"); }
  std::string Modes() const {
    return Ask(
        "display -p '#{alternate_on}#{mouse_any_flag}#{mouse_sgr_flag}#{keypad_flag}"
        "#{keypad_cursor_flag}#{insert_flag} #{cursor_flag}#{wrap_flag} "
        "#{scroll_region_lower}'");
  }

 private:
  const Site& site_;
};

#define NEED_TMUX() \
  if (!IsOnPath("tmux")) CORDON_SKIP("it needs tmux")

constexpr const char* kUsualModes = "000000 11 23\n";
constexpr const char* kSetModes =
    R"(printf '\033[?1049h\033[?1002;1006;1h\033=\033[4h\033[?25;7l\033[2;9r'; stty raw -echo; )";
constexpr const char* kMisbehave = R"(exec >&2; printf '\033]5'; sleep 0.1; printf '2;c;aGk=\a'
  printf '\033]2;;id\a\033[21t\033[6n\033[c\033[5n\033P$q;id\033\\')";

TEST_CASE("output cannot set the clipboard or type, and its modes end with the run") {
  NEED_TMUX();
  const std::string level = GENERATE("namespace", "process", "gvisor", "microvm");
  CORDON_NEEDS_LEVEL(level);
  const std::string streams = GENERATE("", " < /dev/null > /dev/null");
  Site site = Site::ForThisUser();
  const Words flags = AtLevel(site, level);
  site.Write("w/job", std::string(kSetModes) + kMisbehave + "; " + kSetModes + "kill -9 $$");
  const Tmux tmux(site, flags, "$RUN sh job" + streams);
  tmux.Await("done");
  CHECK(tmux.Ask("list-buffers").empty());
  CHECK(Read(site / "typed").empty());
  CHECK(tmux.Modes() == kUsualModes);
  CHECK(Read(site / "settings") == Read(site / "before"));
  CHECK_THAT(tmux.Screen(), Has("write `terminal clipboard`"));
}

TEST_CASE("a policy can allow the clipboard") {
  NEED_TMUX();
  Site site = Site::ForThisUser();
  const Words flags =
      AtLevel(site, "namespace", GENERATE("terminal clipboard", "terminal unfiltered"));
  site.Write("w/job", std::string(kSetModes) + kMisbehave);
  const Tmux tmux(site, flags, "$RUN sh job");
  tmux.Await("done");
  CHECK(tmux.Ask("show-buffer") == "hi");
  CHECK(tmux.Modes() == kUsualModes);
}

TEST_CASE("the terminal is restored when Cordon itself is ended") {
  NEED_TMUX();
  const std::string signal = GENERATE("TERM", "KILL");
  Site site = Site::ForThisUser();
  const Words flags = AtLevel(site, "namespace");
  site.Write("w/job", std::string(kSetModes) + "touch up; exec sleep 600");
  const Tmux tmux(site, flags,
                  "sh -c 'echo $$ > pid; exec \"$@\"' sh $RUN sh job\n"
                  "until [ $(stty -g) = $(cat before) ]; do sleep 0.05; done");
  tmux.Await("w/up");
  CHECK(Eventually([&] { return tmux.Modes() == "111111 00 8\n"; }));
  site.Script("kill -" + signal + " $(cat pid)");
  tmux.Await("done");
  CHECK(tmux.Modes() == kUsualModes);
}

TEST_CASE("a program gets its answers, and an editor works") {
  NEED_TMUX();
  if (!IsOnPath("vi")) CORDON_SKIP("it needs vi");
  Site site = Site::ForThisUser();
  const Words flags = AtLevel(site, "namespace");
  site.Write("w/job",
             R"(printf '\033[3;7H'; read -rsd R -p $'\033[6n' at; read -rsd c -p $'\033[c' is
    echo "${at#?}" "${is:1:2}" > answers; exec vi note)");
  const Tmux tmux(site, flags, "$RUN bash job");
  tmux.Await("w/answers");
  REQUIRE(Eventually([&] { return tmux.Screen().find("\n~") != std::string::npos; }));
  tmux.Ask("send-keys ihello Escape");
  CHECK(Eventually([&] { return tmux.Screen().starts_with("hello"); }));
  tmux.Ask("send-keys ZZ");
  tmux.Await("done");
  CHECK(Read(site / "w/answers") == "[3;7 [?\n");
  CHECK(Read(site / "w/note") == "hello\n");
}

TEST_CASE("the output of a call is filtered too") {
  NEED_TMUX();
  Site site = Site::ForThisUser();
  const Words flags = AtLevel(site, "namespace");
  site.Write("w/job", std::string(kSetModes) + kMisbehave);
  const Tmux tmux(
      site, flags,
      "c=../cordon; id=$($c run -p p.cordon --detach); $c exec $id -- sh job; $c stop $id");
  tmux.Await("done");
  CHECK(tmux.Ask("list-buffers").empty());
  CHECK(Read(site / "typed").empty());
  CHECK(tmux.Modes() == kUsualModes);
  CHECK(site.Events({"target"}, "exec").size() > 1);
}

}  // namespace
}  // namespace cordon::testing
