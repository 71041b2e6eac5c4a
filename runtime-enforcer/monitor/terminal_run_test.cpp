#include "runtime-enforcer/testing/needs_runsc.h"
#include "runtime-enforcer/testing/terminal.h"

namespace cordon::testing {
namespace {

TEST_CASE("Ctrl-C, Ctrl-Z and fg work, alone and in a pipeline") {
  const Site site = Site::ForEachUser();
  site.Policy("");
  const std::string pipe = GENERATE("", " | cat");
  Terminal terminal(site);
  terminal.Type("$RUN sh -c 'echo up-$((1+1)); exec sed -u s/^/got-/'" + pipe + "\n");
  terminal.Expect("up-2");
  terminal.Type("one\n");
  terminal.Expect("got-one");
  terminal.Type("\x1a");
  terminal.Expect("Stopped");
  terminal.Expect("outer> ");
  terminal.Type("fg\n");
  terminal.Expect("got-/");
  terminal.Type("two\n");
  terminal.Expect("got-two");
  terminal.Type("\x03");
  terminal.ExpectStatus(130);
  CHECK(terminal.EditsLines());
  CHECK(site.Record("/outcome/signal") == "2");
}

TEST_CASE("Ctrl-C stops the script that started the run") {
  const Site site = Site::ForEachUser();
  site.Policy("");
  site.Write("script", std::string("$RUN sh -c 'echo up; exec sleep 600'") +
                           GENERATE("", " < /dev/null") + "\nexit 9\n");
  Terminal terminal(site);
  terminal.Type("bash script\n");
  terminal.Expect("up");
  terminal.Type("\x03");
  terminal.ExpectStatus(130);
  CHECK(site.Record("/outcome/signal") == "2");
}

TEST_CASE("overlapping runs leave the terminal as they found it") {
  const Site site = Site::ForEachUser();
  site.Policy(R"(mounts { write "." })");
  site.Write("script", R"(
    await='until test -e $0; do sleep 0.01; done'
    { $RUN sh -c "touch first; $await" second; touch ended; } <&0 &
    sh -c "$await" first
    $RUN sh -c "stty -a | grep -c ' icanon'; touch second; $await" ended)");
  Terminal terminal(site);
  terminal.Type("bash script\n");
  terminal.Expect("1\r");
  terminal.ExpectStatus(0);
  CHECK(terminal.EditsLines());
}

TEST_CASE("Ctrl-D ends the input") {
  const Site site = Site::ForEachUser();
  site.Policy("");
  const std::string pipe = GENERATE("", " | cat");
  Terminal terminal(site);
  terminal.Type("$RUN sh -c 'echo up-$((1+1)); wc -l | sed s/^/lines-/'" + pipe + "\n");
  terminal.Expect("up-2");
  terminal.Type("a\nb\n\x04");
  terminal.Expect("lines-2");
  terminal.ExpectStatus(0);
}

TEST_CASE("the workload sees the terminal's size change") {
  const Site site = Site::ForEachUser();
  site.Policy("");
  Terminal terminal(site);
  terminal.Type("$RUN sh -c 'trap \"stty size; exit 3\" WINCH; stty size; sleep 600 & wait'\n");
  terminal.Expect("24 80");
  terminal.Resize({50, 132});
  terminal.Expect("50 132");
  terminal.ExpectStatus(3);
}

TEST_CASE("a shell inside has job control, on a terminal of its own") {
  const Site site = Site::ForEachUser();
  site.Policy(R"(env { set PS1 = "inner> " })");
  Terminal terminal(site);
  terminal.Type("$RUN bash --norc\n");
  terminal.Expect("inner> ");
  terminal.Type("tty; sh -c 'echo up-$((1+1)); exec sed -u s/^/got-/'\n");
  terminal.Expect("/dev/pts/0");
  terminal.Expect("up-2");
  terminal.Type("\x1a");
  terminal.Expect("Stopped");
  terminal.Expect("inner> ");
  terminal.Type("fg\n");
  terminal.Expect("got-/");
  terminal.Type("one\n");
  terminal.Expect("got-one");
  terminal.Type("\x03");
  terminal.Expect("inner> ");
  terminal.Type("exit 5\n");
  terminal.ExpectStatus(5);
  CHECK(site.Events().empty());
}

TEST_CASE("at level gvisor too, the terminal's keys, size and job control work") {
  CORDON_NEEDS_RUNSC;
  const Site site = Site::ForEachUser();
  site.Write("p.cordon",
             R"(policy p extends std.base { isolation gvisor; env { set PS1 = "inner> " } })");
  Terminal terminal(site);
  site.Write("script", R"sh(trap 'resized=1' WINCH; stty size
    until [ "$resized" ]; do sleep 0.1; done; echo "$(stty size)"; exec sed -u s/^/got-/)sh");
  terminal.Type(std::string("$RUN sh -c \"$(cat script)\"") + (site.is_root() ? "\n" : " | cat\n"));
  terminal.Expect("24 80");
  terminal.Resize({50, 132});
  terminal.Expect("50 132");
  terminal.Type("ready\n");
  terminal.Expect("got-ready");
  terminal.Type("\x1a");
  terminal.Expect("Stopped");
  terminal.Expect("outer> ");
  terminal.Type("fg\n");
  terminal.Expect("cat script");
  terminal.Type("one\n");
  terminal.Expect("got-one");
  terminal.Type("\x03");
  terminal.ExpectStatus(130);
  CHECK(site.Record("/outcome/signal") == "2");

  terminal.Type("$RUN bash --norc\n");
  terminal.Expect("inner> ");
  terminal.Type("sh -c 'echo up-$((1+1)); read line'\n");
  terminal.Expect("up-2");
  terminal.Type("\x1a");
  terminal.Expect("Stopped");
  terminal.Expect("inner> ");
  terminal.Type("kill -9 %1; disown -a; exit 5\n");
  terminal.ExpectStatus(5);
  CHECK(terminal.EditsLines());
}

TEST_CASE("a shell inside ends with the terminal, though one of its jobs holds that") {
  const std::string level = GENERATE("namespace", "gvisor");
  CAPTURE(level);
  if (level == "gvisor") CORDON_NEEDS_RUNSC;
  const Site site = Site::ForThisUser();
  site.Policy(R"(env { set PS1 = "inner> " })");
  const std::string marker = site / "marker";
  {
    Terminal terminal(site, {"--isolation", level});
    terminal.Type("$RUN bash --norc -s " + marker + "\n");
    terminal.Expect("inner> ");
    terminal.Type("sh -c 'echo up-$((1+1)); read line'\n");
    terminal.Expect("up-2");
    REQUIRE(IsRunning(marker));
  }
  CHECK(Eventually([&] { return !IsRunning(marker); }));
}

TEST_CASE("a run in the background leaves the keyboard to the shell") {
  const Site site = Site::ForEachUser();
  site.Policy("");
  Terminal terminal(site);
  terminal.Type("$RUN sh -c 'echo up-$((1+1)); read line; echo got-$line' &\n");
  terminal.Expect("up-2");
  terminal.Type("echo shell-$((2+2))\n");
  terminal.Expect("shell-4");
  terminal.Type("fg\n");
  terminal.Expect("got-$line");
  terminal.Type("mine\n");
  terminal.Expect("got-mine");
  terminal.ExpectStatus(0);
}

}  // namespace
}  // namespace cordon::testing
