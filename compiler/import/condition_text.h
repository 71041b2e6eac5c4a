// Writes conditions readably, with arguments and constants by name.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "compiler/import/profile.h"

namespace cordon::import {

// "domain == AF_UNIX and (type & 0xf) != SOCK_RAW". The tests are already cut to their widths.
std::string SpellAllOf(std::span<const ArgTest> tests, Arch arch, std::string_view syscall);

// "domain in (AF_UNIX, AF_INET)", of equalities with one argument and one mask.
std::string SpellAnyOf(std::span<const ArgTest> tests, Arch arch, std::string_view syscall);

}  // namespace cordon::import
