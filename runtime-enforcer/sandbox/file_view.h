// Turns a policy's mounts into the steps that build the sandbox's root, with its /dev and /proc.
#pragma once

#include <string>
#include <vector>

#include "compiler/policy/policy.h"
#include "runtime-enforcer/sandbox/host.h"
#include "runtime-enforcer/sandbox/mount_step.h"
#include "runtime-enforcer/sandbox/mount_table.h"

namespace cordon::enforcer {

// Reads the host's files and changes none, but for making mount points in a kept folder.
llvm::Expected<std::vector<MountStep>> ResolveMounts(const std::vector<Mount>& mounts,
                                                     const std::vector<LineageEntry>& lineage,
                                                     const Host& host, const MountTable& table,
                                                     const FileSources& sources = {});

// The step, other than a cover, that provides `path` inside the sandbox.
const MountStep& Providing(const std::vector<MountStep>& steps, const std::string& path);

// Where the caller's current folder is inside the sandbox, or "/" if it is not mounted.
std::string DefaultWorkdir(const std::vector<MountStep>& steps, const Host& host);

// A stub would replace any link of the root above it, and so hide everything behind that link.
llvm::Error RefuseLinksAbove(const MountStep& step, const MountStep& root);

// "FILE:LINE: " and then the error.
llvm::Error At(const Origin& origin, llvm::Error error);

}  // namespace cordon::enforcer
