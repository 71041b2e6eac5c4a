// Answers from what every machine has shipped to one ClickHouse database. Runs are in the order of
// their machines' clocks.
#pragma once

#include <string>
#include <vector>

#include "audit/export/clickhouse.h"
#include "audit/review/source.h"

namespace cordon::audit {

class ClickHouseSource : public Source {
 public:
  explicit ClickHouseSource(ClickHouse server) : server_(std::move(server)) {}

  llvm::Error ForEachRun(const RunFilter& filter,
                         llvm::function_ref<llvm::Error(const RunEntry&)> visit) override;
  llvm::Expected<std::vector<RunClass>> Classify(const RunFilter& filter) override;
  llvm::Error ForEachEvent(const Query& query, EventVisitor visit) override;
  llvm::Error ForEachGroup(const Query& query, const std::vector<std::string>& fields,
                           llvm::function_ref<void(const Group&)> visit) override;

 private:
  // A condition that is valid for both tables.
  llvm::Expected<std::string> SharedCondition(const RunFilter& filter) const;

  // These two give " FROM … WHERE …".
  llvm::Expected<std::string> Runs(const RunFilter& filter) const;
  llvm::Expected<std::string> Events(const Query& query) const;

  ClickHouse server_;
};

}  // namespace cordon::audit
