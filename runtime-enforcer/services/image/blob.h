// A file of an OCI image layout, which its digest names.
#pragma once

#include <string>

#include "support/error.h"
#include "support/unique_fd.h"

namespace cordon::image {

// `digest` is "sha256:HEX". Anything else is an error, so no digest can name another path.
llvm::Expected<std::string> BlobPath(const std::string& layout, const std::string& digest);

// Reads an index, a manifest or a configuration, and checks it against the digest.
llvm::Expected<std::string> ReadSmallBlob(const std::string& layout, const std::string& digest);

// A private copy in `scratch`, checked against the digest, so that what is unpacked is what was
// checked even if the layout changes meanwhile.
llvm::Expected<UniqueFd> CopyBlob(const std::string& layout, const std::string& digest,
                                  const std::string& scratch);

}  // namespace cordon::image
