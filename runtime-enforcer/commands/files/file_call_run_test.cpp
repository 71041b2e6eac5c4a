// The operations that `cordon cp` does not use, side by side on one loop, in real sandboxes.
#include <list>

#include "runtime-enforcer/commands/files/file_call.h"
#include "runtime-enforcer/testing/at_level.h"
#include "runtime-enforcer/testing/kept.h"

namespace cordon::testing {
namespace {

namespace files = enforcer::files;

class Operations {
 public:
  struct One {
    std::unique_ptr<files::FileCall> call;
    std::optional<files::Result> result;
  };

  explicit Operations(std::string run) : run_(std::move(run)) {}

  One& Start(files::Operation operation, files::FileCall::Listener listener = {}) {
    One& one = all_.emplace_back();
    listener.ended = [&one](llvm::Expected<files::Result> result) {
      one.result = Must(std::move(result));
      return llvm::Error::success();
    };
    one.call = Must(files::FileCall::Start(loop_, run_, std::move(operation), std::move(listener)));
    return one;
  }

  files::Result Await(const One& one) {
    while (!one.result) llvm::cantFail(loop_.RunOnce());
    UNSCOPED_INFO(one.result->message);
    return *one.result;
  }

  files::Result Do(files::Operation operation) { return Await(Start(std::move(operation))); }

 private:
  std::string run_;
  enforcer::EventLoop loop_;
  std::list<One> all_;
};

TEST_CASE("each file operation works, and is refused like the workload, at each level") {
  const std::string level = GENERATE("namespace", "gvisor", "microvm");
  CORDON_NEEDS_LEVEL(level);
  Site site = Site::ForThisUser();
  site.Write("w/.env", "made-up secret");
  site.Write("single", "old and long");
  const Kept kept(
      site, AtLevel(site, level, R"(mounts { hide "w/.env"; write "single" at "/tmp/single" })"));
  ::setenv("CORDON_HOME", site.Outside("store").c_str(), 1);
  Operations box(kept.id);

  CHECK(box.Do(files::Write{.path = "a/f", .content = "end", .mode = 0771}).place ==
        site / "w/a/f");
  std::vector<Operations::One*> edits;
  while (edits.size() < 5) edits.push_back(&box.Start(files::Edit{"a/f", "end", "x end"}));
  for (const Operations::One* const edit : edits) CHECK(box.Await(*edit).matches == 1);
  CHECK(Read(site / "w/a/f") == "x x x x x end");
  CHECK(box.Do(files::Rename{"a", "b"}).error == 0);
  CHECK(box.Do(files::Stat{"b/f"}).status.mode == 0771);
  CHECK(box.Do(files::Edit{"/tmp/single", "old and long", "new"}).error == 0);
  CHECK(Read(site / "single") == "new");

  const files::Result listing = box.Do(files::List{"."});
  Words names;
  for (const files::FileStatus& entry : listing.entries) names.push_back(entry.name);
  CHECK(names == Words{".env", ".keep", "b"});
  CHECK(listing.report.DenialLines().empty());
  CHECK(box.Do(files::Remove{"b", true}).error == 0);
  for (const files::Operation& refused : std::initializer_list<files::Operation>{
           files::Remove{".env"}, files::Rename{".env", "shown"}, files::Edit{".env", "a", "b"},
           files::MakeFolder{"/usr/a/b"}}) {
    const files::Result result = box.Do(refused);
    CHECK((result.error != 0 && result.report.denials.size() == 1));
  }
  CHECK(Read(site / "w/.env") == "made-up secret");

  // A reader that has paused holds up nothing else, and then gets the rest.
  const std::string large(1 << 20, 'x');
  CHECK(box.Do(files::Write{"/tmp/large", large}).bytes == large.size());
  std::string content;
  const auto take = [&](std::string_view bytes) {
    content += bytes;
    return llvm::Error::success();
  };
  const Operations::One& reader = box.Start(files::Read{"/tmp/large"}, {.content = take});
  reader.call->PauseOutput(true);
  const Operations::One& writer = box.Start(files::Write{.path = "/tmp/large", .has_more = true});
  writer.call->Write("never whole");
  CHECK(box.Do(files::Stat{"/tmp/large"}).status.size == large.size());
  writer.call->Cancel();
  CHECK(box.Await(writer).error == ECANCELED);
  CHECK(content.empty());
  reader.call->PauseOutput(false);
  CHECK((box.Await(reader).error == 0 && content == large));
  CHECK(kept.Shell("ls -A /tmp | grep cordon-[0-9]").out.empty());
}

}  // namespace
}  // namespace cordon::testing
