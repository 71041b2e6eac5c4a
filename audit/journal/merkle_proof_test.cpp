#include "audit/journal/merkle_proof.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "audit/journal/base64.h"
#include "audit/journal/merkle.h"
#include "support/testing/catch.h"
#include "support/testing/scratch.h"

namespace cordon::audit {
namespace {

using namespace cordon::testing;

// The vectors have strings whose length no Digest can have. Hashing them keeps what the cases
// depend on, which is whether they are equal.
Digest HashOf(const nlohmann::json& encoded) {
  const std::string bytes = DecodeBase64(encoded.get<std::string>()).value_or("");
  Digest digest = Sha256({bytes});
  if (bytes.size() == digest.size()) std::ranges::copy(bytes, digest.begin());
  return digest;
}

Proof ProofOf(const nlohmann::json& vector) {
  Proof proof;
  for (const nlohmann::json& hash : vector["proof"]) proof.push_back(HashOf(hash));
  return proof;
}

TEST_CASE("inclusion proofs agree with the published RFC 6962 vectors") {
  const auto path = CorpusPath("vectors/rfc6962_inclusion.json");
  if (!path) CORDON_SKIP("CORDON_CORPUS is not set");
  const nlohmann::json cases = nlohmann::json::parse(Read(*path))["cases"];
  REQUIRE(cases.size() > 90);
  for (const nlohmann::json& vector : cases) {
    CAPTURE(vector["path"]);
    // An empty string is no hash, even where both sides have it.
    const bool proved =
        !vector["leafHash"].get<std::string>().empty() &&
        ProvesInclusion(ProofOf(vector), HashOf(vector["leafHash"]), vector["leafIdx"],
                        {vector["treeSize"], HashOf(vector["root"])});
    CHECK(proved != vector["wantErr"].get<bool>());
  }
}

TEST_CASE("consistency proofs agree with the published RFC 6962 vectors") {
  const auto path = CorpusPath("vectors/rfc6962_consistency.json");
  if (!path) CORDON_SKIP("CORDON_CORPUS is not set");
  const nlohmann::json cases = nlohmann::json::parse(Read(*path))["cases"];
  REQUIRE(cases.size() > 90);
  for (const nlohmann::json& vector : cases) {
    CAPTURE(vector["path"]);
    CHECK(ProvesConsistency(ProofOf(vector), {vector["size1"], HashOf(vector["root1"])},
                            {vector["size2"], HashOf(vector["root2"])}) !=
          vector["wantErr"].get<bool>());
  }
}

TEST_CASE("every proof that we make holds, and only for what it was made for") {
  MerkleTree tree;
  std::vector<Digest> leaves;
  std::vector<TreeHead> heads;
  while (leaves.size() < 35) {
    leaves.push_back(LeafHash(std::to_string(leaves.size())));
    tree.AppendHash(leaves.back());
    heads.push_back({tree.size(), tree.Root()});
    for (size_t i = 0; i < leaves.size(); ++i) {
      CAPTURE(leaves.size(), i);
      const Proof inclusion = ProveInclusion(leaves, i);
      REQUIRE(ProvesInclusion(inclusion, leaves[i], i, heads.back()));
      REQUIRE(!ProvesInclusion(inclusion, leaves[i], i + 1, heads.back()));
      const Proof consistency = ProveConsistency(leaves, i + 1);
      REQUIRE(ProvesConsistency(consistency, heads[i], heads.back()));
      REQUIRE(!ProvesConsistency(consistency, {i + 1, LeafHash("other")}, heads.back()));
    }
  }
}

}  // namespace
}  // namespace cordon::audit
