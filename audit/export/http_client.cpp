#include "audit/export/http_client.h"

#include <curl/curl.h>
#include <dlfcn.h>

#include <array>
#include <memory>
#include <optional>

#include <llvm/ADT/StringRef.h>

#include "support/text.h"
#include "support/trust_store.h"

namespace cordon::audit {
namespace {

constexpr size_t kMaxQuotedBytes = 400;
constexpr long kConnectSeconds = 10;

struct Curl {
  decltype(&::curl_easy_init) init;
  decltype(&::curl_easy_setopt) set;
  decltype(&::curl_easy_perform) perform;
  decltype(&::curl_easy_getinfo) get;
  decltype(&::curl_easy_strerror) explain;
  decltype(&::curl_easy_cleanup) cleanup;
  decltype(&::curl_slist_append) append;
  decltype(&::curl_slist_free_all) free_list;
};

std::optional<Curl> Load() {
#ifdef CORDON_STATIC
  return Curl{::curl_easy_init,    ::curl_easy_setopt,   ::curl_easy_perform,
              ::curl_easy_getinfo, ::curl_easy_strerror, ::curl_easy_cleanup,
              ::curl_slist_append, ::curl_slist_free_all};
#else
  void* library = ::dlopen("libcurl.so.4", RTLD_NOW);
  if (library == nullptr) library = ::dlopen("libcurl-gnutls.so.4", RTLD_NOW);
  if (library == nullptr) return std::nullopt;
  bool whole = true;
  const auto find = [&]<typename Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(::dlsym(library, name));
    whole = whole && function != nullptr;
  };
  Curl curl{};
  find(curl.init, "curl_easy_init");
  find(curl.set, "curl_easy_setopt");
  find(curl.perform, "curl_easy_perform");
  find(curl.get, "curl_easy_getinfo");
  find(curl.explain, "curl_easy_strerror");
  find(curl.cleanup, "curl_easy_cleanup");
  find(curl.append, "curl_slist_append");
  find(curl.free_list, "curl_slist_free_all");
  return whole ? std::optional(curl) : std::nullopt;
#endif
}

const std::optional<Curl>& Library() {
  static const std::optional<Curl> kCurl = Load();
  return kCurl;
}

bool IsLoopback(llvm::StringRef url) {
  const llvm::StringRef host =
      url.split("://").second.take_until([](char c) { return c == '/' || c == '?' || c == '#'; });
  return host.split(':').first == "localhost" || host.split(':').first == "127.0.0.1" ||
         StartsWith(host, "[::1]");
}

// A null takes away libcurl's default, which is a path on the machine that built it.
void TrustHostAuthorities(const Curl& curl, CURL* handle) {
  const TrustStore store = FindTrustStore();
  const char* const file = store.file.empty() ? nullptr : store.file.c_str();
  const char* const folders = store.folders.empty() ? nullptr : store.folders.c_str();
  curl.set(handle, CURLOPT_CAINFO, file);
  curl.set(handle, CURLOPT_CAPATH, folders);
  curl.set(handle, CURLOPT_PROXY_CAINFO, file);
  curl.set(handle, CURLOPT_PROXY_CAPATH, folders);
}

struct Response {
  long Status() const {
    long status = 0;
    Library()->get(handle, CURLINFO_RESPONSE_CODE, &status);
    return status;
  }

  // Returning less than was given ends the transfer.
  static size_t Take(char* data, size_t /*one*/, size_t size, void* self) {
    Response& response = *static_cast<Response*>(self);
    if (response.Status() / 100 != 2) {
      response.refusal.append(data, size);
      return response.refusal.size() > kMaxQuotedBytes ? 0 : size;
    }
    if (response.receive) response.failure = llvm::toString(response.receive({data, size}));
    return response.failure.empty() ? size : 0;
  }

  CURL* handle;
  llvm::function_ref<llvm::Error(std::string_view)> receive;
  std::string refusal;
  std::string failure;
};

}  // namespace

llvm::Error LoadHttpClient() {
  if (Library()) return llvm::Error::success();
  return MakeError("HTTP needs libcurl.so.4, which is not installed; on Debian it is in libcurl4");
}

llvm::Error Post(const HttpPost& request,
                 llvm::function_ref<llvm::Error(std::string_view)> receive) {
  CORDON_TRY(LoadHttpClient());
  const Curl& curl = *Library();
  std::unique_ptr<curl_slist, decltype(curl.free_list)> headers(curl.append(nullptr, "Expect:"),
                                                                curl.free_list);
  for (const std::string& header : request.headers) {
    if (header.find_first_of(std::string_view("\r\n\0", 3)) != std::string::npos) {
      return MakeError("the header " + Quoted(header.substr(0, header.find(':'))) +
                       " holds a line break");
    }
    curl.append(headers.get(), header.c_str());
  }
  const std::unique_ptr<CURL, decltype(curl.cleanup)> owner(curl.init(), curl.cleanup);
  CURL* const handle = owner.get();
  if (handle == nullptr) return MakeError("cannot start libcurl");
  Response response{handle, receive};
  std::array<char, CURL_ERROR_SIZE> reason{};
  if (!request.url.starts_with("http://") && !request.url.starts_with("https://")) {
    return MakeError("the URL must start with http:// or https://");
  }
  curl.set(handle, CURLOPT_URL, request.url.c_str());
  curl.set(handle, CURLOPT_HTTPHEADER, headers.get());
  curl.set(handle, CURLOPT_POSTFIELDS, request.body.empty() ? "" : request.body.data());
  curl.set(handle, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
  curl.set(handle, CURLOPT_WRITEFUNCTION, &Response::Take);
  curl.set(handle, CURLOPT_WRITEDATA, &response);
  curl.set(handle, CURLOPT_ERRORBUFFER, reason.data());
  curl.set(handle, CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  curl.set(handle, CURLOPT_TIMEOUT_MS, static_cast<long>(request.timeout.count()));
  curl.set(handle, CURLOPT_USERAGENT, "cordon/" CORDON_VERSION);
  if (IsLoopback(request.url)) curl.set(handle, CURLOPT_PROXY, "");
  TrustHostAuthorities(curl, handle);

  const CURLcode code = curl.perform(handle);
  if (!response.failure.empty()) return MakeError(response.failure);
  if (const long status = response.Status(); status >= 300) {
    return MakeError(
        "the server answered " + std::to_string(status) + ": " +
        Printable(llvm::StringRef(response.refusal).take_front(kMaxQuotedBytes).trim()));
  }
  if (code == CURLE_OK) return llvm::Error::success();
  return MakeError(Printable(reason[0] != '\0' ? reason.data() : curl.explain(code)));
}

}  // namespace cordon::audit
