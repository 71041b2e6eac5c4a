#include "audit/review/calls.h"

#include <algorithm>
#include <limits>
#include <map>

#include <llvm/ADT/StringExtras.h>

#include "support/text.h"

namespace cordon::audit {
namespace {

constexpr int64_t kLastLine = std::numeric_limits<uint32_t>::max();

bool Matches(const JsonObject& call, llvm::StringRef wanted) {
  if (int64_t number = 0; llvm::to_integer(wanted, number, 10))
    return call.Number("call") == number;
  const auto [key, value] = wanted.split('=');
  const std::map<std::string, std::string> labels = call.StringMap("labels");
  const auto found = labels.find(key.str());
  return found != labels.end() && found->second == value;
}

}  // namespace

llvm::Expected<std::vector<RunCalls>> FindCalls(Source& source, const RunFilter& runs,
                                                const std::vector<std::string>& wanted) {
  for (const std::string& word : wanted) {
    int64_t number = 0;
    if (word.find('=') == std::string::npos && (!llvm::to_integer(word, number, 10) || number < 1))
      return MakeError("--call takes a call's number or a label as K=V, not " + Quoted(word));
  }
  // A call may have begun before the query's period.
  Query query{.runs = runs, .kinds = {"lifecycle"}};
  query.runs.since.clear();
  CORDON_ASSIGN(query.target, Glob::Parse("call"));
  std::vector<RunCalls> calls;
  JsonParser parser;
  CORDON_TRY(source.ForEachEvent(query, [&](std::string_view line) {
    const JsonObject event = parser.Parse(line);
    const std::string run(event.Text("run"));
    const int64_t seq = std::clamp<int64_t>(event.Number("seq").value_or(0), 0, kLastLine);
    const auto matches = [&event](const std::string& word) { return Matches(event, word); };
    if (event.Text("phase") != "call" || !std::ranges::all_of(wanted, matches))
      return llvm::Error::success();
    if (calls.empty() || calls.back().run != run) calls.push_back({run, seq});
    calls.back().numbers.push_back(event.Number("call").value_or(0));
    return llvm::Error::success();
  }));
  return calls;
}

}  // namespace cordon::audit
