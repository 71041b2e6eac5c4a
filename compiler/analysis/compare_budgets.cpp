#include "compiler/analysis/compare_budgets.h"

#include <llvm/Support/MathExtras.h>

#include "support/quantity.h"

namespace cordon::compare {
namespace {

std::string UploadText(uint64_t bytes) { return "upload " + SizeText(bytes); }

std::string RateText(uint64_t count, uint64_t window_ms) {
  return "rate " + std::to_string(count) + " per " +
         DurationText(std::chrono::milliseconds(window_ms));
}

}  // namespace

std::string BudgetText(const HostRule& rule) {
  return (rule.upload ? " " + UploadText(*rule.upload) : "") +
         (rule.rate ? " " + RateText(rule.rate->count, rule.rate->window_ms) : "");
}

// The most that `rule` lets through: in the run, or in one window of the rate of `period`.
std::optional<uint64_t> BudgetComparison::MostUnder(Kind kind, const HostRule& rule,
                                                    const HostRule& period) {
  if (kind == Kind::kUpload) return rule.upload;
  if (!rule.rate) return std::nullopt;
  return llvm::SaturatingMultiply<uint64_t>(
      rule.rate->count, llvm::divideCeil(period.rate->window_ms, rule.rate->window_ms));
}

void BudgetComparison::Add(const std::array<Rules, 2>& rules,
                           const std::array<Difference::Side, 2>& grants,
                           const std::string& attempt) {
  for (const size_t side : {0, 1}) {
    for (const HostRule* rule : rules[side]) {
      if (rule->upload) Add(Kind::kUpload, side, *rule, rules[1 - side], grants[1 - side], attempt);
      if (rule->rate) Add(Kind::kRate, side, *rule, rules[1 - side], grants[1 - side], attempt);
    }
  }
}

void BudgetComparison::Add(Kind kind, size_t side, const HostRule& rule, const Rules& others,
                           const Difference::Side& grant, const std::string& attempt) {
  const uint64_t limit = *MostUnder(kind, rule, rule);
  uint64_t least = UINT64_MAX;
  const HostRule* tightest = nullptr;
  std::set<std::string> enough;
  for (const HostRule* other : others) {
    const std::optional<uint64_t> most = MostUnder(kind, *other, rule);
    if (!most) continue;
    if (*most <= limit) enough.insert(other->pattern.ToString());
    if (*most < least) std::tie(least, tightest) = std::pair(*most, other);
  }
  const auto [entry, is_first] = held_.try_emplace({side, kind, KeyOf(rule.origin)}, Held{&rule});
  Held& held = entry->second;
  if (is_first) held.enough = enough;
  std::erase_if(held.enough, [&](const std::string& pattern) { return !enough.contains(pattern); });
  held.tightest[tightest == nullptr ? "" : tightest->pattern.ToString()] = least;
  if (least <= held.most) return;
  held.most = least;
  held.attempt = attempt;
  held.loosest = {"no limit", grant.origin};
  if (tightest == nullptr) return;
  held.loosest = {kind == Kind::kUpload
                      ? UploadText(*tightest->upload)
                      : RateText(tightest->rate->count, tightest->rate->window_ms),
                  tightest->origin};
}

void BudgetComparison::Report(Differences& into) const {
  for (const auto& [key, held] : held_) {
    const auto& [side, kind, origin] = key;
    const HostRule& rule = *held.rule;
    const uint64_t limit = *MostUnder(kind, rule, rule);
    uint64_t total = 0;
    for (const auto& [pattern, most] : held.tightest) total = llvm::SaturatingAdd(total, most);
    if (!held.enough.empty() || total <= limit) continue;
    const auto text = [&](uint64_t amount) {
      return kind == Kind::kUpload ? UploadText(amount) : RateText(amount, rule.rate->window_ms);
    };
    Difference difference{Effect::kWider,
                          "network",
                          held.attempt + " " + text(limit + 1),
                          {text(limit), rule.origin},
                          held.loosest};
    if (held.most <= limit) {
      difference.example = text(limit + 1) + " to " + StringText(rule.pattern.ToString());
      difference.note = "in all, to hosts with budgets of their own on one side only";
    }
    if (side == 0) {
      into.push_back(std::move(difference));
    } else {
      AddAsNarrower({std::move(difference)}, into);
    }
  }
}

}  // namespace cordon::compare
