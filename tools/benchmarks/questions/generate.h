// Makes stores for benchmarks, through the real recorder, so they verify.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "support/error.h"

namespace cordon::bench {

// What one run in a thousand does, so that there is something rare to look for.
inline constexpr std::string_view kRareHost = "drop.example.net";
inline constexpr std::string_view kRarePath = "/home/agent/.ssh/id_ed25519";
inline constexpr std::string_view kRareSecret = "DEPLOY_TOKEN";

// Runs of equal length, a minute apart and ending now, with `events` lines in all. Of the events
// about 70% are of files, 10% of programs, 12% of the network and 8% of syscalls, and 6% are
// denials. One path in ten is never seen again, and the others are among 50,000.
llvm::Error GenerateStore(const std::string& path, uint64_t runs, uint64_t events);

}  // namespace cordon::bench
