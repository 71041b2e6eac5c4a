// What a workload sends to git and MCP servers, and what an MCP server answers. Each reader is
// compared with a plain and lenient one, which stands for the server.
#include <llvm/ADT/StringExtras.h>
#include <nlohmann/json.hpp>

#include "compiler/policy/network_path.h"
#include "runtime-enforcer/confined/inspect/event_stream.h"
#include "runtime-enforcer/confined/inspect/git_push.h"
#include "runtime-enforcer/confined/inspect/git_route.h"
#include "runtime-enforcer/confined/inspect/mcp_lines.h"
#include "support/error.h"
#include "tools/fuzzers/subjects.h"

namespace cordon::fuzz {
namespace {

using namespace enforcer;
using Json = nlohmann::json;
using llvm::StringRef;

void InPieces(std::string_view bytes, size_t size,
              llvm::function_ref<void(std::string_view)> feed) {
  for (size_t at = 0; at < bytes.size(); at += size) feed(bytes.substr(at, size));
}

// Each line before the first flush that has two ids and more.
std::vector<std::string> LenientRefs(StringRef rest) {
  std::string text;
  for (size_t length = 0; !rest.take_front(4).getAsInteger(16, length) && length > 4;
       rest = rest.substr(length))
    (text += rest.slice(4, length).split('\0').first) += '\n';
  std::vector<std::string> refs;
  for (const StringRef line : llvm::split(text, '\n')) {
    const auto [old_id, more] = line.split(' ');
    if (old_id.size() >= 40 && llvm::all_of(old_id, llvm::isHexDigit) && !more.empty())
      refs.push_back(more.split(' ').second.str());
  }
  return refs;
}

bool RunGit(std::string_view bytes, const std::string& /*folder*/) {
  const auto [method, target] = StringRef(bytes).split(' ');
  const auto [path, query] = target.split('?');
  const GitRoute route =
      RouteGit(method, NormalizeRequestPath(path).value_or("/") + "?" + query.str());
  CORDON_CHECK(route.fault.empty() != route.repository.empty(),
               "a route has a repository or a fault");
  const LfsRequest batch = ReadLfsRequest(GitRoute::Step::kLfsBatch, bytes);
  if (batch.fault.empty()) {
    CORDON_CHECK(Json::parse(bytes).at("operation") ==
                     (batch.kind == Operation::Kind::kPush ? "upload" : "download"),
                 "a batch does what it was judged for");
  }
  CORDON_CHECK(ReadLfsRequest(GitRoute::Step::kLfsUnlock, bytes).objects.empty(),
               "a lock has no objects");

  PushReader whole;
  PushReader split;
  whole.Feed(bytes);
  InPieces(bytes, 3, [&split](std::string_view piece) { split.Feed(piece); });
  CORDON_CHECK(whole.done() == split.done() && whole.fault() == split.fault(),
               "a push means the same however it is split");
  if (!whole.done()) return route.fault.empty() || batch.fault.empty();
  std::vector<std::string> refs;
  for (const RefUpdate& update : split.updates()) refs.push_back(update.ref);
  CORDON_CHECK(refs == LenientRefs(bytes), "no server finds a command that was not judged");
  const std::string rejection = whole.Rejection([](size_t) { return "no"; }).value_or("0000");
  CORDON_CHECK(rejection.ends_with("0000"), "a report is complete");
  return true;
}

struct Relayed {
  std::string to_client;
  std::string to_server;
  bool operator==(const Relayed&) const = default;
};

// Only the tool "good" is allowed.
Relayed Relay(std::string_view bytes, size_t piece_size, bool from_client) {
  Relayed out;
  McpLines lines({{{.kind = Operation::Kind::kTool, .name = "good"}}},
                 {[&out](std::string_view more) { out.to_client += more; },
                  [&out](std::string_view more) { out.to_server += more; },
                  [](const gateway::ToMonitor& /*message*/) {}});
  InPieces(bytes, piece_size, [&](std::string_view piece) {
    from_client ? lines.FromClient(piece) : void(lines.FromServer(piece));
  });
  from_client ? lines.ClientEnded() : lines.ServerEnded();
  return out;
}

// It takes a key in any letter case, as Go does.
void ForEachLenient(const Json& value, StringRef key, llvm::function_ref<void(const Json&)> visit) {
  if (!value.is_object()) return;
  for (const auto& [name, member] : value.items()) {
    if (key.equals_insensitive(name)) visit(member);
  }
}

void CheckNamesGood(const Json& object) {
  ForEachLenient(object, "name", [](const Json& name) {
    CORDON_CHECK(name == "good", "only an allowed tool is named");
  });
}

void ForEachSent(StringRef text, llvm::function_ref<void(const Json&)> visit) {
  for (StringRef line; !text.empty();) {
    std::tie(line, text) = text.split('\n');
    const Json parsed = Json::parse(line, nullptr, /*allow_exceptions=*/false);
    CORDON_CHECK(!parsed.is_discarded(), "each line is JSON");
    if (!parsed.is_array()) visit(parsed);
    for (size_t i = 0; parsed.is_array() && i < parsed.size(); ++i) visit(parsed[i]);
  }
}

std::string Events(std::string_view bytes, size_t piece_size) {
  EventStream stream([](std::string_view /*type*/, const std::string& data) {
    return HideTools(data, [](std::string_view tool) { return tool == "good"; });
  });
  std::string out;
  InPieces(bytes, piece_size, [&](std::string_view piece) { out += stream.Feed(piece); });
  return out + stream.Finish();
}

bool RunMcp(std::string_view bytes, const std::string& /*folder*/) {
  const size_t all = bytes.size() + 1;
  CORDON_CHECK(Events(bytes, all) == Events(bytes, 1),
               "events are the same however they are split");
  const Relayed reply = Relay(bytes, all, false);
  CORDON_CHECK(reply == Relay(bytes, 3, false), "replies are the same however they are split");
  if (bytes.find('\n') == std::string_view::npos && bytes.starts_with('{') && Json::accept(bytes)) {
    ForEachSent(reply.to_client, [](const Json& message) {
      ForEachLenient(message, "result", [](const Json& result) {
        ForEachLenient(result, "tools", [](const Json& tools) {
          for (size_t i = 0; tools.is_array() && i < tools.size(); ++i) CheckNamesGood(tools[i]);
        });
      });
    });
  }

  const Relayed request = Relay(bytes, all, true);
  CORDON_CHECK(request == Relay(bytes, 3, true), "requests are the same however they are split");
  CORDON_CHECK(request.to_server.find('\r') == std::string::npos,
               "a message is one line to everyone");
  ForEachSent(request.to_client,
              [](const Json& error) { CORDON_CHECK(error.contains("error"), "it is a refusal"); });
  ForEachSent(request.to_server, [](const Json& message) {
    ForEachLenient(message, "method", [&message](const Json& method) {
      if (StringRef(method.get<std::string>()).trim().equals_insensitive("tools/call"))
        ForEachLenient(message, "params", CheckNamesGood);
    });
  });
  return !request.to_server.empty();
}

}  // namespace

Subject Git() {
  const std::string ids = std::string(40, '0') + " " + std::string(40, 'a') + " ";
  const std::string long_ids = std::string(64, 'b') + " " + std::string(64, '0') + " ";
  const std::string offers = std::string(1, '\0') + " report-status side-band-64k push-options";
  std::string signed_push;
  for (const std::string& line : std::vector<std::string>{
           "push-cert" + offers, "certificate version 0.1\n", "push-option a\n", "\n",
           ids + "refs/heads/a\n", "-----BEGIN PGP SIGNATURE-----\n", "\n", "iQ==\n",
           "-----END PGP SIGNATURE-----\n", "push-cert-end\n"})
    signed_push += PacketLine(line);
  return {
      RunGit,
      {"0000", signed_push + "0000PACK",
       PacketLine("shallow " + std::string(40, 'c')) + PacketLine(ids + "refs/heads/a" + offers) +
           PacketLine(ids + "refs/tags/b\n") + "0000" + PacketLine("option") + "0000PACK",
       PacketLine(long_ids + "refs/heads/a" + offers) + "0000",
       "GET /a/b.git/info/refs?service=git-upload-pack", "POST /a/git-receive-pack",
       "PUT /a.git/info/lfs/objects/" + std::string(64, 'd') + "/5",
       "POST /a/info/lfs/locks/1/unlock", "GET /a.git/objects/info/packs",
       R"({"operation":"upload","force":false,"objects":[{"oid":")" + std::string(64, 'd') +
           R"("}]})"}};
}

Subject Mcp() {
  const std::string call = R"({"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":)";
  const std::string list =
      R"({"jsonrpc":"2.0","id":"a","result":{"tools":[{"name":"good"},{"name":"b\u0061d","x":["]\""]}]}})";
  return {
      RunMcp,
      {call + R"("good","arguments":{"name":"bad"}}})", call + "\"bad\"}}\r\n",
       "[" + call +
           R"("good"}},{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}])",
       call + R"("good","Name":"bad"}})", list,
       "\xef\xbb\xbf: hi\r\nevent: message\rdata: " + list + "\n\n"}};
}

}  // namespace cordon::fuzz
