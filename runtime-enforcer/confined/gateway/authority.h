// The run's certificate authority, which only the workload trusts.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "support/error.h"

struct ec_key_st;

namespace cordon::enforcer {

class Authority {
 public:
  static llvm::Expected<Authority> Make();

  const std::string& pem() const { return pem_; }

  // A server's certificate in DER, or "" on failure. `names` is as in "DNS:a.com,IP:192.0.2.1", and
  // `point` is the server's P-256 public key.
  std::string Issue(const std::string& names, std::string_view point) const;

 private:
  std::shared_ptr<ec_key_st> key_;
  std::string key_id_;
  std::string pem_;
};

}  // namespace cordon::enforcer
