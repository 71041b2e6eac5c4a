// Rules add up. For each subject, the choices that no descendant replaces remain, and they must
// agree. So the order of parents never matters, and a diamond's shared ancestor counts once.
#include "compiler/check/inherit.h"

#include <algorithm>
#include <map>
#include <set>

#include "compiler/syntax/diag.h"
#include "support/text.h"

namespace cordon::check {
namespace {

void PostOrder(const SourceSet& sources, size_t policy, std::vector<size_t>& order) {
  if (std::ranges::count(order, policy) > 0) return;
  const std::vector<size_t>& parents = sources.policies()[policy].parents;
  std::for_each(parents.rbegin(), parents.rend(),
                [&](size_t parent) { PostOrder(sources, parent, order); });
  order.push_back(policy);
}

std::vector<LineageEntry> Describe(const SourceSet& sources, const std::vector<size_t>& members) {
  std::vector<LineageEntry> lineage(members.size());
  for (size_t i = members.size(); i-- > 0;) {
    const DeclaredPolicy& declared = sources.policies()[members[i]];
    std::set<uint32_t> ancestors;
    for (const size_t parent : declared.parents) {
      const uint32_t index = std::ranges::find(members, parent) - members.begin();
      ancestors.insert(index);
      ancestors.insert(lineage[index].ancestors.begin(), lineage[index].ancestors.end());
    }
    lineage[i] = {declared.name().text, {ancestors.begin(), ancestors.end()}};
  }
  return lineage;
}

template <typename Rule>
void Append(const std::vector<Rule>& rules, uint32_t member, std::vector<Rule>& into) {
  for (const Rule& rule : rules) into.emplace_back(rule).origin.policy = member;
}

void AddRules(const Layer& layer, uint32_t member, Policy& policy) {
  Append(layer.capabilities, member, policy.capabilities);
  Append(layer.syscalls, member, policy.syscalls.rules);
  Append(layer.covers, member, policy.covers);
  Append(layer.network.secrets, member, policy.network.secrets);
  Append(layer.network.published, member, policy.network.published);
  Append(layer.alerts, member, policy.audit.alerts);
  Append(layer.python, member, policy.python);
  Append(layer.minimums, member, policy.minimums);
  Append(layer.waivers, member, policy.waivers);
  for (HostRule host : layer.network.hosts) {
    host.origin.policy = member;
    if (host.http) {
      for (HttpRule& request : *host.http) request.origin.policy = member;
    }
    for (OperationRule& line : host.operations) line.origin.policy = member;
    policy.network.hosts.push_back(std::move(host));
  }
  if (!layer.mcp) return;
  if (!policy.mcp) policy.mcp.emplace(McpRules{.origin = layer.mcp->origin}).origin.policy = member;
  Append(layer.mcp->tools, member, policy.mcp->tools);
}

void Settle(const SourceSet& sources, const std::vector<Layer>& layers,
            const std::vector<size_t>& members, Policy& policy, Diagnostics& diags) {
  struct Made {
    const Choice* choice;
    Origin origin;
  };
  const auto where = [&](const Choice& choice) {
    return diags.Where(choice.span.file, choice.span.line);
  };
  // For each subject, the first choice of each member so far. Descendants come first.
  std::map<std::string_view, std::vector<Made>> made;
  for (uint32_t member = 0; member < members.size(); ++member) {
    for (const Choice& choice : layers[members[member]].choices) {
      const Origin origin{sources.files()[choice.span.file].content.name, choice.span.line,
                          choice.span.column, member};
      std::vector<Made>& earlier = made[choice.subject];
      if (!earlier.empty() && earlier.back().origin.policy == member) {
        const Choice& first = *earlier.back().choice;
        if (!choice.repeatable || first.value != choice.value) {
          diags.Report(choice.span, Diag::kSetTwice, {choice.subject, where(first)});
        }
        continue;
      }
      const auto replaces = [&](const Made& other) {
        return Overrides(policy.lineage, other.origin, origin);
      };
      if (earlier.empty()) {
        choice.apply(policy, origin);
      } else if (earlier.front().choice->value != choice.value &&
                 std::ranges::none_of(earlier, replaces)) {
        diags.Report(
            sources.policies()[members.front()].name().span, Diag::kParentsDisagree,
            {Quoted(policy.name), choice.subject, where(*earlier.front().choice), where(choice)});
      }
      earlier.push_back({&choice, origin});
    }
  }
}

void CheckSecrets(const SourceSet& sources, const Policy& policy, Diagnostics& diags) {
  std::map<std::string_view, const Origin*> secrets;
  for (const SecretRule& secret : policy.network.secrets) {
    secrets.emplace(secret.name, &secret.origin);
    if (secret.form != SecretRule::Form::kSigV4) continue;
    secrets.emplace(kAwsKeyIdVariable, &secret.origin);
    secrets.emplace(kAwsSessionTokenVariable, &secret.origin);
  }
  for (const EnvRule& variable : policy.env) {
    const auto secret = secrets.find(variable.name);
    if (secret == secrets.end()) continue;
    diags.Report(sources.SpanOf(variable.origin), Diag::kSecretInEnv,
                 {Quoted(variable.name), sources.Where(*secret->second)});
  }
}

}  // namespace

std::vector<size_t> Lineage(const SourceSet& sources, size_t policy) {
  std::vector<size_t> order;
  PostOrder(sources, policy, order);
  std::ranges::reverse(order);
  return order;
}

Policy Inherit(const SourceSet& sources, const std::vector<Layer>& layers, size_t policy,
               Diagnostics& diags) {
  const std::vector<size_t> members = Lineage(sources, policy);
  Policy merged{.name = sources.policies()[policy].name().text,
                .lineage = Describe(sources, members)};
  for (uint32_t member = 0; member < members.size(); ++member) {
    AddRules(layers[members[member]], member, merged);
  }
  Settle(sources, layers, members, merged, diags);
  if (merged.limits.swap && !merged.limits.memory) {
    diags.Report(sources.SpanOf(merged.limits.swap->origin), Diag::kSwapWithoutMemory);
  }
  CheckSecrets(sources, merged, diags);
  return merged;
}

}  // namespace cordon::check
