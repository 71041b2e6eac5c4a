// Makes one request for http_client.h. Its input is a packed HttpPost, and its output is the body
// of a 2xx response. If it fails, standard error says why.
#include <curl/curl.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <memory>

#include <llvm/ADT/StringRef.h>

#include "audit/export/http_client.h"
#include "support/files.h"
#include "support/packing.h"
#include "support/text.h"
#include "support/trust_store.h"

namespace cordon::audit {
namespace {

constexpr size_t kMaxQuotedBytes = 400;
constexpr size_t kMaxRequestBytes = size_t{1} << 31;
constexpr long kConnectSeconds = 10;

bool IsLoopback(llvm::StringRef url) {
  const llvm::StringRef host =
      url.split("://").second.take_until([](char c) { return c == '/' || c == '?' || c == '#'; });
  return host.split(':').first == "localhost" || host.split(':').first == "127.0.0.1" ||
         StartsWith(host, "[::1]");
}

// Passing null removes libcurl's default, which is a path on the machine that built it.
void TrustHostAuthorities(CURL* handle) {
  const TrustStore store = FindTrustStore();
  const char* const file = store.file.empty() ? nullptr : store.file.c_str();
  const char* const folders = store.folders.empty() ? nullptr : store.folders.c_str();
  ::curl_easy_setopt(handle, CURLOPT_CAINFO, file);
  ::curl_easy_setopt(handle, CURLOPT_CAPATH, folders);
  ::curl_easy_setopt(handle, CURLOPT_PROXY_CAINFO, file);
  ::curl_easy_setopt(handle, CURLOPT_PROXY_CAPATH, folders);
}

struct Response {
  long Status() const {
    long status = 0;
    ::curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &status);
    return status;
  }

  // Returning less than was given ends the transfer.
  static size_t Take(char* data, size_t /*one*/, size_t size, void* self) {
    Response& response = *static_cast<Response*>(self);
    if (response.Status() / 100 != 2) {
      response.refusal.append(data, size);
      return response.refusal.size() > kMaxQuotedBytes ? 0 : size;
    }
    return llvm::errorToBool(WriteAll(STDOUT_FILENO, {data, size}, "")) ? 0 : size;
  }

  CURL* handle;
  std::string refusal;
};

llvm::Error MakeRequest() {
  CORDON_ASSIGN(const std::string input, ReadAll(STDIN_FILENO, kMaxRequestBytes, "the request"));
  HttpPost request;
  if (!Unpack(input, request)) return MakeError("the request is from another version of Cordon");
  std::unique_ptr<curl_slist, decltype(&::curl_slist_free_all)> headers(
      ::curl_slist_append(nullptr, "Expect:"), ::curl_slist_free_all);
  for (const std::string& header : request.headers) {
    if (header.find_first_of(std::string_view("\r\n\0", 3)) != std::string::npos) {
      return MakeError("the header " + Quoted(header.substr(0, header.find(':'))) +
                       " holds a line break");
    }
    ::curl_slist_append(headers.get(), header.c_str());
  }
  const std::unique_ptr<CURL, decltype(&::curl_easy_cleanup)> owner(::curl_easy_init(),
                                                                    ::curl_easy_cleanup);
  CURL* const handle = owner.get();
  if (handle == nullptr) return MakeError("cannot start libcurl");
  Response response{handle};
  std::array<char, CURL_ERROR_SIZE> reason{};
  if (!request.url.starts_with("http://") && !request.url.starts_with("https://")) {
    return MakeError("the URL must start with http:// or https://");
  }
  ::curl_easy_setopt(handle, CURLOPT_URL, request.url.c_str());
  ::curl_easy_setopt(handle, CURLOPT_HTTPHEADER, headers.get());
  ::curl_easy_setopt(handle, CURLOPT_POSTFIELDS, request.body.c_str());
  ::curl_easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE,
                     static_cast<curl_off_t>(request.body.size()));
  ::curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, &Response::Take);
  ::curl_easy_setopt(handle, CURLOPT_WRITEDATA, &response);
  ::curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, reason.data());
  ::curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  ::curl_easy_setopt(handle, CURLOPT_TIMEOUT_MS, static_cast<long>(request.timeout.count()));
  ::curl_easy_setopt(handle, CURLOPT_USERAGENT, "cordon/" CORDON_VERSION);
  if (IsLoopback(request.url)) ::curl_easy_setopt(handle, CURLOPT_PROXY, "");
  TrustHostAuthorities(handle);

  const CURLcode code = ::curl_easy_perform(handle);
  if (const long status = response.Status(); status >= 300) {
    return MakeError(
        "the server answered " + std::to_string(status) + ": " +
        Printable(llvm::StringRef(response.refusal).take_front(kMaxQuotedBytes).trim()));
  }
  if (code == CURLE_OK) return llvm::Error::success();
  return MakeError(Printable(reason[0] != '\0' ? reason.data() : ::curl_easy_strerror(code)));
}

}  // namespace
}  // namespace cordon::audit

int main() {
  llvm::Error error = cordon::audit::MakeRequest();
  if (!error) return 0;
  std::fputs(llvm::toString(std::move(error)).c_str(), stderr);
  return 1;
}
