// HTTP and HTTPS requests through the system's libcurl, which is loaded on first use.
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
  std::string_view body;
  std::chrono::milliseconds timeout = std::chrono::seconds(30);  // For the whole exchange.
};

// A process that will lose sight of the system's files calls this first.
llvm::Error LoadHttpClient();

// Gives `receive` the body of a 2xx response, piece by piece. Any other status is an error that
// quotes the start of the body. No error quotes the URL, which may hold a secret.
llvm::Error Post(const HttpPost& request,
                 llvm::function_ref<llvm::Error(std::string_view)> receive = nullptr);

}  // namespace cordon::audit
