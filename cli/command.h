// The part of CLI11 that commands use. Its header is slow to compile, so only command.cpp sees it.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "support/error.h"

namespace CLI {
class App;
}

namespace cordon::cli {

inline constexpr int kExitOk = 0;
inline constexpr int kExitFinding = 1;  // A policy error, a failed verification.
inline constexpr int kExitUsage = 2;    // Wrong usage or unreadable input.

// Prints "cordon: error: …" and returns `status`.
int Fail(llvm::Error error, int status);

struct Dispatch;

// A command being declared. The variables that it is given must live as long as its action.
class Command {
 public:
  Command(CLI::App& app, Dispatch& dispatch) : app_(&app), dispatch_(&dispatch) {}

  Command Subcommand(const std::string& name, const std::string& help);

  // `names` is "-o,--output"; `placeholder` is what the help calls the value.
  Command& Flag(const std::string& names, bool& value, const std::string& help);
  Command& Option(const std::string& names, const std::string& placeholder, std::string& value,
                  const std::string& help);
  Command& Choice(const std::string& names, const std::vector<std::string>& choices,
                  std::string& value, const std::string& help);
  // May be given many times, with one value each.
  Command& Repeated(const std::string& names, const std::string& placeholder,
                    std::vector<std::string>& values, const std::string& help);
  // Like Repeated, but also splits each value at commas.
  Command& List(const std::string& names, const std::string& placeholder,
                std::vector<std::string>& values, const std::string& help);
  Command& Positional(const std::string& name, std::string& value, const std::string& help);
  Command& Positionals(const std::string& name, std::vector<std::string>& values,
                       const std::string& help);
  // All that follows `--`, untouched.
  Command& AfterDashes(std::vector<std::string>& words);

  // Makes the option or positional that was declared last a required one.
  Command& Required();

  // The exit status for wrong usage, where it is not kExitUsage.
  Command& UsageStatus(int status);

  // `action` returns the exit status.
  void Action(std::function<int()> action);

 private:
  CLI::App* app_;
  Dispatch* dispatch_;
};

}  // namespace cordon::cli
