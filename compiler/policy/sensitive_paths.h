// The host's paths and addresses that Cordon never advises a user to grant, judged by their text.
// Nothing is enforced here.
#pragma once

#include <span>
#include <string>

#include "compiler/policy/network_address.h"

namespace cordon {

// Whether the path is, or is in, one of the usual places for credentials.
bool IsCredential(const std::string& path);

// Whether it is a file of settings that often has a token among them, such as ~/.gitconfig.
bool MayHoldLogin(const std::string& path);

// Whether its name is that of a file of keys or secrets, such as server.key, wherever it is.
bool IsNamedLikeKeys(const std::string& path);

// Whether the host runs or obeys what is written there.
bool IsSystemPath(const std::string& path);

// The root, `home` or a folder above it, or a folder that holds much else, such as /etc or
// ~/.config.
bool IsBroadFolder(const std::string& path, const std::string& home);

// Whether it is in a cache or a package store that the user's own tools trust.
bool IsSharedCache(const std::string& path, const std::string& home);

// Such a service hands out the credentials of a cloud's machine.
bool MayBeMetadataService(const IpAddress& address);

// Whether one of the patterns matches the path or a folder above it. `*` matches slashes too.
bool IsUnderAny(std::span<const char* const> patterns, const char* path);

}  // namespace cordon
