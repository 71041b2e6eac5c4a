#include <algorithm>
#include <cstdio>
#include <memory>

#include "audit/journal/json_writer.h"
#include "audit/store/key_files.h"
#include "audit/store/ledger.h"
#include "audit/store/recorder.h"
#include "audit/verify/key_history.h"
#include "cli/audit/audit.h"
#include "cli/audit/audit_evidence.h"
#include "cli/commands.h"
#include "support/text.h"

namespace cordon::cli::key_command {
namespace {

using audit::PublicKey;
using audit::SigningKey;

struct StoreKey {
  PublicKey key;
  std::string retired;  // When the key was retired. Empty for the current key.
};

// Oldest first. Makes the store's key if it has none, so that it can be pinned before any run.
llvm::Expected<std::vector<StoreKey>> ListKeys() {
  CORDON_ASSIGN(const std::string location, audit::StoreLocation());
  const audit::StorePaths store{location};
  if (!audit::Exists(store.PublicKey())) {
    CORDON_TRY(audit::PrepareStore().takeError());
    CORDON_TRY(audit::LoadOrCreateKey(store).takeError());
  }
  CORDON_ASSIGN(const PublicKey published, audit::LoadPublicKey(store.PublicKey()));
  if (!audit::Exists(store.Ledger())) return std::vector<StoreKey>{{published, ""}};
  CORDON_ASSIGN(const audit::Catalog catalog, audit::ReadCatalog(location));
  CORDON_ASSIGN(const auto history, audit::KeyHistory::OfStore(published, catalog));
  std::vector<StoreKey> keys;
  for (const PublicKey& key : history.keys()) {
    const bool retired = keys.size() < history.handovers().size();
    keys.push_back({key, retired ? catalog.rotations[keys.size()].time : ""});
  }
  return keys;
}

llvm::Error Show(const std::string& id) {
  CORDON_ASSIGN(std::vector<StoreKey> keys, ListKeys());
  std::erase_if(keys, [&](const StoreKey& one) {
    return id.empty() ? !one.retired.empty() : !one.key.Id().starts_with(id);
  });
  if (keys.size() != 1) {
    return MakeError((keys.empty() ? "no" : "more than one") +
                     std::string(" key's id starts with ") + Quoted(id) +
                     "; 'cordon key list' lists them");
  }
  std::fputs(keys.front().key.Pem().c_str(), stdout);
  return llvm::Error::success();
}

llvm::Error List(const std::string& format) {
  CORDON_ASSIGN(const std::vector<StoreKey> keys, ListKeys());
  for (const auto& [key, retired] : keys) {
    std::string line;
    if (format == "json") {
      audit::JsonWriter json(line);
      json.BeginObject().String("id", key.Id()).StringUnlessEmpty("retired", retired);
      json.String("public_key", key.Pem()).EndObject();
    } else {
      line = key.Id() + (retired.empty() ? "  in use" : "  retired " + Printable(retired));
    }
    PrintLine(line);
  }
  return llvm::Error::success();
}

llvm::Error Rotate(const std::string& file) {
  SigningKey next = SigningKey::Generate();
  if (!file.empty()) {
    CORDON_ASSIGN(next, audit::LoadSigningKey(file));
  }
  CORDON_ASSIGN(const std::string store, audit::PrepareStore());
  CORDON_ASSIGN(const std::vector<StoreKey> keys, ListKeys());
  if (std::ranges::find(keys, next.Public(), &StoreKey::key) != keys.end()) {
    return MakeError(Quoted(file) + " is or was the store's key; use a new one");
  }
  CORDON_ASSIGN(SigningKey key, audit::LoadOrCreateKey({store}));
  CORDON_ASSIGN(audit::LedgerWriter ledger, audit::LedgerWriter::Open({store}, key));
  const std::string previous = key.Public().Id();
  CORDON_TRY(ledger.RotateKey(std::move(next)));
  PrintLine("retired " + previous + "\nin use  " + key.Public().Id());
  return llvm::Error::success();
}

llvm::Error Generate(const std::string& name) {
  const SigningKey key = SigningKey::Generate();
  CORDON_TRY(audit::WriteKeyPair(key, name + ".key", name + ".pub"));
  PrintLine("wrote " + Quoted(name + ".key") + " and " + Quoted(name + ".pub") + ", key " +
            key.Public().Id());
  return llvm::Error::success();
}

void Declare(Command& root) {
  Command command = root.Subcommand("key", "Show, rotate and make signing keys");
  // The subcommands share this variable: each takes one value, and only one of them runs.
  const auto value = std::make_shared<std::string>();
  const auto action = [value](llvm::Error (*act)(const std::string&)) {
    return [value, act] {
      llvm::Error error = act(*value);
      return error ? Fail(std::move(error), kExitUsage) : kExitOk;
    };
  };
  command.Subcommand("show", "Print the store's public key")
      .Positional("ID", *value, "The start of a key's id; the key in use by default")
      .Action(action(Show));
  Command list = command.Subcommand("list", "List the keys that the store has had");
  DeclareAuditFormat(list, *value);
  list.Action(action(List));
  command.Subcommand("rotate", "Replace the store's key; earlier records still verify")
      .Option("--to", "FILE", *value, "Use this Ed25519 private key instead of making one")
      .Action(action(Rotate));
  command.Subcommand("generate", "Make a pair outside the store, as for signing bundles in CI")
      .Option("-o,--output", "NAME", *value, "Write NAME.key and NAME.pub")
      .Required()
      .Action(action(Generate));
}

const Registration kRegistration("key", Declare);

}  // namespace
}  // namespace cordon::cli::key_command
