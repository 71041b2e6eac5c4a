#include "runtime-enforcer/confined/gateway/trusted_roots.h"

#include <vector>

namespace cordon::enforcer {
namespace {

// Null if `der` is not a certificate. The layout is that of RFC 5280, section 4.1.
Owned<X509_NAME> SubjectOf(std::string_view der) {
  const unsigned char* at = Unsigned(der);
  const unsigned char* const end = at + der.size();
  long size = 0;
  int tag = 0;
  int kind = 0;
  const auto enter = [&] {
    return (::ASN1_get_object(&at, &size, &tag, &kind, end - at) & 0x80) == 0;
  };
  if (!enter()) return nullptr;  // The certificate.
  if (!enter()) return nullptr;  // Its signed part.
  // The version is tagged and may be absent. Then come the serial, algorithm, issuer and validity.
  for (int skipped = 0; skipped < 4; at += size) {
    if (!enter()) return nullptr;
    if (kind == V_ASN1_UNIVERSAL) ++skipped;
  }
  return Owned<X509_NAME>(::d2i_X509_NAME(nullptr, &at, end - at));
}

}  // namespace

TrustedRoots::TrustedRoots(std::string_view pem) {
  const Owned<BIO> source(::BIO_new_mem_buf(pem.data(), pem.size()));
  // An unreadable certificate does not hide those after it.
  while (source && ::BIO_ctrl(source.get(), BIO_CTRL_PENDING, 0, nullptr) > 0) {
    unsigned char* bytes = nullptr;
    long size = 0;
    if (::PEM_bytes_read_bio(&bytes, &size, nullptr, PEM_STRING_X509_TRUSTED, source.get(), nullptr,
                             nullptr) != 1) {
      continue;
    }
    const Owned<void> owner(bytes);
    std::string der(reinterpret_cast<char*>(bytes), size);
    if (Owned<X509_NAME> subject = SubjectOf(der))
      unparsed_.push_back({std::move(subject), std::move(der)});
  }
}

void TrustedRoots::Supply(X509_STORE_CTX* verification) {
  X509_STORE* const store = ::X509_STORE_CTX_get0_store(verification);
  const STACK_OF(X509)* const chain = ::X509_STORE_CTX_get0_untrusted(verification);
  AddNamed(::X509_get_issuer_name(::X509_STORE_CTX_get0_cert(verification)), store);
  for (int i = 0; i < sk_X509_num(chain); ++i) {
    AddNamed(::X509_get_subject_name(sk_X509_value(chain, i)), store);
    AddNamed(::X509_get_issuer_name(sk_X509_value(chain, i)), store);
  }
}

void TrustedRoots::AddNamed(const X509_NAME* name, X509_STORE* store) {
  std::vector<Owned<X509>> found;
  unparsed_.remove_if([&](const Root& root) {
    if (::X509_NAME_cmp(root.subject.get(), name) != 0) return false;
    const unsigned char* at = Unsigned(root.der);
    if (X509* const parsed = ::d2i_X509_AUX(nullptr, &at, root.der.size()))
      found.emplace_back(parsed);
    return true;
  });
  for (const Owned<X509>& root : found) ::X509_STORE_add_cert(store, root.get());
  // The host may trust an intermediate authority, whose own issuer is needed too.
  for (const Owned<X509>& root : found) AddNamed(::X509_get_issuer_name(root.get()), store);
}

}  // namespace cordon::enforcer
