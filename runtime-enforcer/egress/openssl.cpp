#include "runtime-enforcer/egress/openssl.h"

#include <dlfcn.h>

namespace cordon::enforcer {
namespace {

OpenSsl functions;

}  // namespace

llvm::Error LoadOpenSsl() {
  void* const library = ::dlopen("libssl.so.3", RTLD_NOW);
  const auto find = [&]<typename Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(::dlsym(library, name));
    return function != nullptr;
  };
#define CORDON_FIND(name) &&find(functions.name, #name)
  if (library != nullptr CORDON_OPENSSL_FUNCTIONS(CORDON_FIND)) return llvm::Error::success();
#undef CORDON_FIND
  return MakeError(llvm::Twine("HTTP rules and secrets need OpenSSL 3: ") + ::dlerror());
}

const OpenSsl& Ssl() { return functions; }

}  // namespace cordon::enforcer
