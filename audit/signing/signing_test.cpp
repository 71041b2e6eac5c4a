#include <llvm/ADT/StringExtras.h>

#include "audit/journal/json_reader.h"
#include "audit/signing/bundle.h"
#include "audit/signing/note.h"
#include "support/testing/catch.h"
#include "support/testing/process.h"
#include "support/testing/scratch.h"

namespace cordon::audit {
namespace {

using namespace cordon::testing;

TEST_CASE("the signed bytes match DSSE's published example") {
  const auto path = CorpusPath("vectors/dsse_example.json");
  if (!path) CORDON_SKIP("CORDON_CORPUS is not set");
  JsonParser parser;
  const JsonObject vector = parser.Parse(Read(*path));
  CHECK(PreAuthenticationEncoding(vector.Text("payload_type"), vector.Text("body")) ==
        vector.Text("pae"));
}

TEST_CASE("C2SP's published signed note opens") {
  const auto path = CorpusPath("vectors/signed_note_example.json");
  if (!path) CORDON_SKIP("CORDON_CORPUS is not set");
  JsonParser parser;
  const JsonObject vector = parser.Parse(Read(*path));
  const JsonObject derived = vector.Object("derived_here");
  const PublicKey key(llvm::fromHex(derived.Text("public_key_hex")));
  CHECK(Must(OpenNote(vector.Text("note"), derived.Text("key_name"), key)) ==
        derived.Text("signed_text"));
  CHECK_THAT(ErrorText(OpenNote(vector.Text("note"), "example.com/other", key)),
             Has("no signature by this key"));
}

TEST_CASE("a checkpoint's text matches C2SP's published example") {
  const auto path = CorpusPath("vectors/tlog_checkpoint_example.json");
  if (!path) CORDON_SKIP("CORDON_CORPUS is not set");
  JsonParser parser;
  const JsonObject vector = parser.Parse(Read(*path));
  const JsonObject derived = vector.Object("derived_here");
  Checkpoint head{derived.Bytes("origin"), static_cast<uint64_t>(*derived.Number("tree_size"))};
  std::ranges::copy(llvm::fromHex(derived.Text("root_hash_hex")), head.root.begin());
  const SigningKey key = SigningKey::Generate();
  const std::string ours = SignCheckpoint(head, key);
  const std::string theirs = vector.Bytes("checkpoint");
  CHECK(ours.substr(0, ours.rfind(' ')) == theirs.substr(0, theirs.rfind(' ')));

  const std::string cosigned = theirs + ours.substr(ours.find("\n\n") + 2);
  const Checkpoint opened = Must(OpenCheckpoint(cosigned, key.Public()));
  CHECK(opened.size == head.size);
  CHECK(opened.root == head.root);
}

TEST_CASE("bundles and checkpoints open only with their signer's key") {
  const SigningKey key = SigningKey::Generate();
  const PublicKey other = SigningKey::Generate().Public();
  const std::string bundle = SignBundle("{}", key);
  CHECK(Must(VerifiedStatement::Open(bundle, key.Public())).json() == "{}");
  CHECK_THAT(ErrorText(VerifiedStatement::Open(bundle, other)), Has("another key"));
  const std::string swapped = std::string(bundle).replace(bundle.find("e30="), 4, "W10=");
  CHECK_THAT(ErrorText(VerifiedStatement::Open(swapped, key.Public())), Has("does not match"));

  const std::string note = SignCheckpoint({"example.com/log", 5}, key);
  CHECK(Must(OpenCheckpoint(note, key.Public())).size == 5);
  CHECK_THAT(ErrorText(OpenCheckpoint(note, other)), Has("no signature by this key"));
  for (size_t size = 0; size < note.size(); ++size) {
    CHECK(!ErrorText(OpenCheckpoint(note.substr(0, size), key.Public())).empty());
  }
}

TEST_CASE("what C2SP forbids in a note or a checkpoint is refused, though it is signed") {
  const SigningKey key = SigningKey::Generate();
  const std::string root = std::string(43, 'A') + "=\n";
  const auto problem = [&](const std::string& text, const std::string& more = "") {
    return ErrorText(OpenCheckpoint(SignNote(text, "log", key) + more, key.Public()));
  };
  const std::string sound = "log\n0\n" + root;
  CHECK(problem(sound + "extension\n", "\u2014 witness AAAAAAAA\n").empty());
  for (const std::string& text :
       {"log\n07\n" + root, "log\n+7\n" + root, sound + "\n", sound + "a\n\nb\n"}) {
    CAPTURE(text);
    CHECK(problem(text) == "it is not a checkpoint");
  }
  CHECK(!PeekCheckpoint("\n0\n" + root + "\n\u2014 log AAAAAAAA\n"));
  for (const char* const line : {"a\tb\n", "\xff\n"})
    CHECK(problem(sound + line) == "it is not a signed note");
  for (const std::string name : {"", "a+b", "a\u00a0b", "\x1b[2J", "\xff"}) {
    CAPTURE(name);
    CHECK(problem(sound, "\u2014 " + name + " AAAAAAAA\n") == "it is not a signed note");
  }
}

TEST_CASE("a DSSE payload may be in either base64 alphabet, but not in both") {
  const SigningKey key = SigningKey::Generate();
  const std::string bundle = SignBundle("~~~???", key);
  const auto spelled = [&](const char* payload) {
    return VerifiedStatement::Open(std::string(bundle).replace(bundle.find("fn5+Pz8/"), 8, payload),
                                   key.Public());
  };
  CHECK(Must(spelled("fn5-Pz8_")).json() == "~~~???");
  CHECK_THAT(ErrorText(spelled("fn5-Pz8/")), Has("not a Sigstore bundle"));
}

TEST_CASE("openssl reads our keys, and we read its keys") {
  if (!IsOnPath("openssl")) CORDON_SKIP("openssl is not installed");
  const auto public_half = [](const std::string& pem) {
    return Run({"openssl", "pkey", "-pubout"}, {.input = pem}).out;
  };
  const SigningKey ours = SigningKey::Generate();
  CHECK(public_half(ours.Pem()) == ours.Public().Pem());
  const std::string theirs = Run({"openssl", "genpkey", "-algorithm", "ed25519"}).out;
  CHECK(Must(SigningKey::FromPem(theirs, "k")).Public().Pem() == public_half(theirs));

  const std::string wrong = Run({"openssl", "genpkey", "-algorithm", "x25519"}).out;
  CHECK_THAT(ErrorText(SigningKey::FromPem(wrong, "k")), Has("Ed25519 private key"));
  CHECK_THAT(ErrorText(PublicKey::FromPem(public_half(wrong), "k")), Has("Ed25519 public key"));
  CHECK_THAT(ErrorText(PublicKey::FromPem(theirs, "k")), Has("Ed25519 public key"));
}

}  // namespace
}  // namespace cordon::audit
