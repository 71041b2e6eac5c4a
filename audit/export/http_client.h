// HTTP and HTTPS requests. The program in http/ makes each one, so that no other loads libcurl.
//
// It follows no redirect. It trusts the authorities that FindTrustStore finds, and honours the
// proxy variables except for a host on the loopback.
#pragma once

#include <chrono>
#include <string>
#include <string_view>
#include <vector>

#include <llvm/ADT/STLFunctionalExtras.h>

#include "support/error.h"

namespace cordon::audit {

struct HttpPost {
  std::string url;
  std::vector<std::string> headers;  // "Name: value"
  std::string body;
  std::chrono::milliseconds timeout = std::chrono::seconds(30);  // For the whole exchange.
};

// Gives `receive` the body of a 2xx response, piece by piece. Any other status is an error that
// quotes the start of the body. No error quotes the URL, which may hold a secret.
llvm::Error Post(const HttpPost& request,
                 llvm::function_ref<llvm::Error(std::string_view)> receive = nullptr);

}  // namespace cordon::audit
