// The host's certificate authorities. OpenSSL takes 20 ms or more to parse a usual set of them, so
// each is parsed only once a server's chain names it. Only source files include this.
#pragma once

#include <list>
#include <string>

#include "runtime-enforcer/confined/gateway/openssl_objects.h"

namespace cordon::enforcer {

class TrustedRoots {
 public:
  explicit TrustedRoots(std::string_view pem);

  // Adds to the verification's store each authority that it could need.
  void Supply(X509_STORE_CTX* verification);

 private:
  struct Root {
    Owned<X509_NAME> subject;
    std::string der;
  };

  void AddNamed(const X509_NAME* name, X509_STORE* store);

  std::list<Root> unparsed_;
};

}  // namespace cordon::enforcer
