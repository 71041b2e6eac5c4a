#include "runtime-enforcer/confined/gateway/openssl.h"

#include <dlfcn.h>

namespace cordon::enforcer {
namespace {

OpenSsl functions;

}  // namespace

llvm::Error LoadOpenSsl() {
#ifdef CORDON_STATIC
#define CORDON_ADDRESS(name) &::name,
  functions = {CORDON_OPENSSL_FUNCTIONS(CORDON_ADDRESS)};
#undef CORDON_ADDRESS
  // The host's configuration is for another OpenSSL, and may name modules to load.
  if (::OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG, nullptr) == 1) return llvm::Error::success();
  return MakeError("cannot start OpenSSL");
#else
  void* const library = ::dlopen("libssl.so.3", RTLD_NOW);
  const auto find = [&]<typename Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(::dlsym(library, name));
    return function != nullptr;
  };
#define CORDON_FIND(name) &&find(functions.name, #name)
  if (library != nullptr CORDON_OPENSSL_FUNCTIONS(CORDON_FIND)) return llvm::Error::success();
#undef CORDON_FIND
  return MakeError(llvm::Twine("HTTP rules and secrets need OpenSSL 3: ") + ::dlerror());
#endif
}

const OpenSsl& Ssl() { return functions; }

}  // namespace cordon::enforcer
