#include "runtime-enforcer/commands/serve/client_snapshots.h"

#include <algorithm>
#include <cstdio>

#include "runtime-enforcer/commands/serve/errand.h"
#include "runtime-enforcer/commands/snapshots/snapshots.h"
#include "support/text.h"

namespace cordon::enforcer::serve {
namespace {

llvm::Error NoSuchSnapshot(const std::string& id) {
  return Refusal(Code::kNotFound, "there is no snapshot " + Quoted(id.substr(0, 100)));
}

}  // namespace

void ClientSnapshots::Save(const ServedSandbox::Pointer& sandbox, Life life,
                           std::function<void(llvm::Expected<snapshot::Summary>)> done) {
  const auto save = [&]() -> llvm::Expected<std::string> {
    CORDON_ASSIGN(const snapshot::Summary summary, snapshot::Save(sandbox->run(), ""));
    return Pack(summary);
  };
  RunErrand(shared_.loop, save,
            [this, sandbox, life, done = std::move(done)](llvm::Expected<std::string> packed) {
              if (!packed) {
                return sandbox->Explain(packed.takeError(), [done](const Failure& failure) {
                  done(Refusal(failure.code, failure.message));
                });
              }
              snapshot::Summary summary;
              CORDON_CHECK(Unpack(*packed, summary), "an errand returns what it packed");
              if (life == Life::kConnection) {
                own_.insert(summary.id);
                shared_.private_snapshots.insert(summary.id);
              }
              done(std::move(summary));
            });
}

void ClientSnapshots::Check(const std::string& id, Done done) {
  if (own_.contains(id)) return done(llvm::Error::success());
  if (shared_.private_snapshots.contains(id)) return done(NoSuchSnapshot(id));
  // The store also takes a name, the start of an id and `last`, with which a client could guess.
  const auto find = [&]() -> llvm::Expected<std::string> {
    CORDON_ASSIGN(const std::vector<snapshot::Summary> all, snapshot::List());
    if (std::ranges::count(all, id, &snapshot::Summary::id) == 0) return NoSuchSnapshot(id);
    return "";
  };
  RunErrand(shared_.loop, find, [done = std::move(done)](llvm::Expected<std::string> found) {
    done(found.takeError());
  });
}

void ClientSnapshots::Remove(const std::string& id, Done done) {
  Check(id, [this, id, done = std::move(done)](llvm::Error error) {
    if (error) return done(std::move(error));
    const auto remove = [&]() -> llvm::Expected<std::string> {
      CORDON_TRY(snapshot::Remove(id));
      return "";
    };
    RunErrand(shared_.loop, remove, [this, id, done](llvm::Expected<std::string> removed) {
      if (removed && own_.erase(id) > 0) shared_.private_snapshots.erase(id);
      done(removed.takeError());
    });
  });
}

void ClientSnapshots::RemoveOwn(std::function<void()> done) {
  if (own_.empty()) return done();
  const auto remove = [&]() -> llvm::Expected<std::string> {
    // An operator may have removed some already.
    CORDON_ASSIGN(const std::vector<snapshot::Summary> all, snapshot::List());
    llvm::Error errors = llvm::Error::success();
    for (const snapshot::Summary& each : all) {
      if (own_.contains(each.id))
        errors = llvm::joinErrors(std::move(errors), snapshot::Remove(each.id));
    }
    CORDON_TRY(std::move(errors));
    return "";
  };
  RunErrand(shared_.loop, remove,
            [this, done = std::move(done)](llvm::Expected<std::string> removed) {
              if (removed) {
                for (const std::string& id : own_) shared_.private_snapshots.erase(id);
              } else {
                std::fprintf(stderr, "cordon: warning: a client's snapshot is left: %s\n",
                             llvm::toString(removed.takeError()).c_str());
              }
              done();
            });
}

}  // namespace cordon::enforcer::serve
