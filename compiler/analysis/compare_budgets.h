// Compares `upload` and `rate`. A budget is shared by all the hosts that its rule matches, so it is
// kept only if the other side's budgets for those hosts add up to no more.
#pragma once

#include <map>
#include <set>

#include "compiler/analysis/compare_sections.h"

namespace cordon::compare {

class BudgetComparison {
 public:
  using Rules = std::vector<const HostRule*>;

  // Notes a host that both sides grant, with the rules of each that match it and have a budget.
  // `attempt` is a connection to it.
  void Add(const std::array<Rules, 2>& rules, const std::array<Difference::Side, 2>& grants,
           const std::string& attempt);

  void Report(Differences& into) const;

 private:
  enum class Kind { kUpload, kRate };

  // How the other side limits the hosts of one budget.
  struct Held {
    const HostRule* rule = nullptr;
    std::string attempt;                       // On the host that the other side limits least.
    Difference::Side loosest;                  // How it limits that host.
    uint64_t most = 0;                         // What that host alone may get.
    std::map<std::string, uint64_t> tightest;  // For each host, its tightest budget, by pattern.
    std::set<std::string> enough;  // The patterns whose budget alone holds every host so far.
  };

  static std::optional<uint64_t> MostUnder(Kind kind, const HostRule& rule, const HostRule& period);
  void Add(Kind kind, size_t side, const HostRule& rule, const Rules& others,
           const Difference::Side& grant, const std::string& attempt);

  std::map<std::tuple<size_t, Kind, OriginKey>, Held> held_;
};

// As a policy writes them: " upload 20MiB rate 60 per 1m", or "".
std::string BudgetText(const HostRule& rule);

}  // namespace cordon::compare
