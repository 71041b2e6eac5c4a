// The editor sends a file whole at each change, and every open file is checked again: one may use
// another, and a check takes about a millisecond.
#include "compiler/lsp/server.h"

#include <filesystem>
#include <map>

#include <nlohmann/json.hpp>

#include "compiler/check/load.h"
#include "compiler/format/format.h"
#include "compiler/lsp/completion.h"
#include "compiler/lsp/definition.h"
#include "compiler/lsp/hover.h"
#include "compiler/lsp/transport.h"
#include "support/files.h"
#include "support/paths.h"
#include "support/text.h"

namespace cordon::lsp {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr int kMaxJsonDepth = 100;
constexpr size_t kMaxFileBytes = 1 << 20;

enum ErrorCode : int32_t {
  kParseError = -32700,
  kInvalidRequest = -32600,
  kMethodNotFound = -32601,
  kInvalidParams = -32602,
  kNotInitialized = -32002,
  kRequestFailed = -32803,
};

Json ToJson(const Range& range) {
  const auto place = [](const Position& at) {
    return Json{{"line", at.line}, {"character", at.character}};
  };
  return {{"start", place(range.start)}, {"end", place(range.end)}};
}

Json Failure(ErrorCode code, const std::string& message) {
  return {{"error", {{"code", code}, {"message", message}}}};
}

Json Capabilities() {
  return {{"textDocumentSync", {{"openClose", true}, {"change", 1}, {"save", true}}},
          {"completionProvider", {{"triggerCharacters", {"@", "{"}}}},
          {"hoverProvider", true},
          {"definitionProvider", true},
          {"documentFormattingProvider", true},
          {"codeActionProvider", true}};
}

// An error in another file is shown at the top of this one, with its location.
Json ToJson(const Diagnostic& finding, const Document& document) {
  Json json = {{"severity", finding.severity == Severity::kError ? 1 : 2},
               {"code", finding.code},
               {"source", "cordon"},
               {"message", finding.message}};
  if (finding.path == document.path()) {
    const size_t offset = document.OffsetOf(finding.span.line, finding.span.column);
    json["range"] = ToJson(document.RangeOf(offset, finding.span.length));
    if (!finding.suggestion.empty()) json["data"] = {{"suggestion", finding.suggestion}};
  } else {
    json["range"] = ToJson(document.RangeOf(0, std::min(document.text().find('\n'), size_t{80})));
    json["message"] =
        Printable(finding.path) + ":" + std::to_string(finding.span.line) + ": " + finding.message;
  }
  return json;
}

class Server {
 public:
  explicit Server(int output) : output_(output) {}

  llvm::Error Handle(const std::string& body) {
    const auto shallow = [](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
      return depth < kMaxJsonDepth;
    };
    const Json message = Json::parse(body, shallow, /*allow_exceptions=*/false);
    if (message.is_discarded()) return Reply(nullptr, Failure(kParseError, "this is not JSON"));
    const bool is_request = message.contains("id");
    if (!message.contains("method") || !message["method"].is_string()) {
      return Reply(is_request ? message["id"] : Json(), Failure(kInvalidRequest, "no method"));
    }
    const std::string method = message["method"];
    const Json params = message.value("params", Json::object());
    try {
      return is_request ? Reply(message["id"], Answer(method, params)) : Notice(method, params);
    } catch (const Json::exception& error) {
      return is_request ? Reply(message["id"], Failure(kInvalidParams, error.what()))
                        : Log(method + ": " + error.what());
    }
  }

  bool exited() const { return exited_; }
  bool shut_down() const { return shut_down_; }

 private:
  llvm::Error Send(Json message) const {
    message["jsonrpc"] = "2.0";
    return WriteMessage(output_, message.dump(-1, ' ', false, Json::error_handler_t::replace));
  }

  llvm::Error Reply(const Json& id, Json reply) const {
    reply["id"] = id;
    return Send(std::move(reply));
  }

  llvm::Error Log(const std::string& text) const {
    return Send({{"method", "window/logMessage"}, {"params", {{"type", 1}, {"message", text}}}});
  }

  llvm::Error Publish(const std::string& uri, const Json& diagnostics) const {
    return Send({{"method", "textDocument/publishDiagnostics"},
                 {"params", {{"uri", uri}, {"diagnostics", diagnostics}}}});
  }

  llvm::Expected<std::string> Read(const std::string& path) const {
    const std::string normal = Normalised(path);
    for (const auto& [uri, document] : open_) {
      if (Normalised(document.path()) == normal) return document.text();
    }
    if (std::error_code error; fs::exists(path, error) && !fs::is_regular_file(path, error)) {
      return MakeError("cannot read " + Quoted(path) + ": it is not a regular file");
    }
    return ReadFile(path, kMaxFileBytes);
  }

  Json Check(const Document& document) const {
    const LoadedPolicy loaded =
        LoadPolicyText(document.path(), document.text(),
                       {.keep_required_params = true, .whole_file = true, .read_file = reader_});
    Json diagnostics = Json::array();
    for (const Diagnostic& finding : loaded.findings) {
      diagnostics.push_back(ToJson(finding, document));
    }
    return diagnostics;
  }

  llvm::Error Notice(const std::string& method, const Json& params) {
    if (method == "exit") exited_ = true;
    if (!initialized_ || !method.starts_with("textDocument/did")) return llvm::Error::success();
    const Json& file = params.at("textDocument");
    const std::string uri = file.at("uri");
    const auto keep = [&](const std::string& text) {
      const std::string path = PathOfUri(uri);
      open_.insert_or_assign(uri, Document(path.empty() ? uri : path, text));
    };
    if (method == "textDocument/didOpen") keep(file.at("text"));
    if (method == "textDocument/didChange") {
      for (const Json& change : params.at("contentChanges")) keep(change.at("text"));
    }
    if (method == "textDocument/didClose") {
      open_.erase(uri);
      CORDON_TRY(Publish(uri, Json::array()));
    }
    for (const auto& [name, document] : open_) CORDON_TRY(Publish(name, Check(document)));
    return llvm::Error::success();
  }

  // An object with "result" or "error".
  Json Answer(const std::string& method, const Json& params) {
    using Handler = Json (Server::*)(const Document&, const Json&) const;
    const std::map<std::string_view, Handler> handlers = {
        {"textDocument/completion", &Server::OnCompletion},
        {"textDocument/hover", &Server::OnHover},
        {"textDocument/definition", &Server::OnDefinition},
        {"textDocument/formatting", &Server::OnFormatting},
        {"textDocument/codeAction", &Server::OnCodeAction}};
    if (shut_down_) return Failure(kInvalidRequest, "the server was shut down");
    if (method == "initialize") {
      initialized_ = true;
      return Result({{"capabilities", Capabilities()},
                     {"serverInfo", {{"name", "cordon"}, {"version", CORDON_VERSION}}}});
    }
    if (!initialized_) return Failure(kNotInitialized, "expected 'initialize' first");
    shut_down_ = method == "shutdown";
    if (shut_down_) return Result(nullptr);
    const auto handler = handlers.find(method);
    if (handler == handlers.end()) return Failure(kMethodNotFound, "unknown method " + method);
    const auto found = open_.find(params.at("textDocument").at("uri"));
    if (found == open_.end()) return Failure(kInvalidParams, "that file is not open");
    return (this->*handler->second)(found->second, params);
  }

  static Json Result(Json value) { return Json::object({{"result", std::move(value)}}); }

  static size_t OffsetIn(const Document& document, const Json& params) {
    const Json& position = params.at("position");
    return document.OffsetOf(Position{position.at("line"), position.at("character")});
  }

  Json OnCompletion(const Document& document, const Json& params) const {
    const Completions completions = Complete(document, OffsetIn(document, params), reader_);
    const Json range = ToJson(completions.replaced);
    Json items = Json::array();
    for (const auto& [label, kind, detail] : completions.items) {
      items.push_back({{"label", label},
                       {"kind", static_cast<int>(kind)},
                       {"detail", detail},
                       {"sortText", std::to_string(10000 + items.size())},
                       {"textEdit", {{"range", range}, {"newText", label}}}});
    }
    return Result(std::move(items));
  }

  Json OnHover(const Document& document, const Json& params) const {
    const std::optional<Hover> hover = HoverAt(document, OffsetIn(document, params), reader_);
    if (!hover) return Result(nullptr);
    return Result({{"contents", {{"kind", "markdown"}, {"value", hover->markdown}}},
                   {"range", ToJson(hover->range)}});
  }

  Json OnDefinition(const Document& document, const Json& params) const {
    const std::optional<Declaration> found =
        FindDefinition(document, OffsetIn(document, params), reader_);
    if (!found) return Result(nullptr);
    llvm::Expected<std::string> path = OpenablePath(*found);
    if (!path) return Failure(kRequestFailed, llvm::toString(path.takeError()));
    const bool is_here = *path == document.path();
    return Result({{"uri", is_here ? params.at("textDocument").at("uri") : Json(UriOfPath(*path))},
                   {"range", ToJson(found->range)}});
  }

  // NOLINTBEGIN(readability-convert-member-functions-to-static): all handlers have one type.
  Json OnFormatting(const Document& document, const Json& /*params*/) const {
    const std::optional<std::string> text = FormatPolicy(document.path(), document.text()).text;
    if (!text) return Result(nullptr);
    Json edits = Json::array();
    if (*text != document.text()) {
      edits.push_back({{"range", ToJson(document.RangeOf(document.text()))}, {"newText", *text}});
    }
    return Result(std::move(edits));
  }
  // NOLINTEND(readability-convert-member-functions-to-static)

  // Offers each "did you mean" on the lines that were asked about.
  Json OnCodeAction(const Document& document, const Json& params) const {
    const Json& asked = params.at("range");
    const std::string uri = params.at("textDocument").at("uri");
    Json actions = Json::array();
    for (const Json& diagnostic : Check(document)) {
      const Json& line = diagnostic["range"]["start"]["line"];
      if (!diagnostic.contains("data") || line < asked.at("start").at("line") ||
          line > asked.at("end").at("line")) {
        continue;
      }
      const std::string suggestion = diagnostic["data"]["suggestion"];
      Json action = {{"title", "Change to " + Quoted(suggestion)}, {"kind", "quickfix"}};
      action["diagnostics"].push_back(diagnostic);
      action["edit"]["changes"][uri].push_back(
          {{"range", diagnostic["range"]}, {"newText", suggestion}});
      actions.push_back(std::move(action));
    }
    return Result(std::move(actions));
  }

  int output_;
  bool initialized_ = false;
  bool shut_down_ = false;
  bool exited_ = false;
  std::map<std::string, Document> open_;  // By URI.
  FileReader reader_ = [this](const std::string& path) { return Read(path); };
};

}  // namespace

llvm::Expected<bool> Serve(std::FILE* input, int output) {
  Server server(output);
  while (!server.exited()) {
    CORDON_ASSIGN(const std::optional<std::string> body, ReadMessage(input));
    if (!body) break;
    CORDON_TRY(server.Handle(*body));
  }
  return server.shut_down();
}

}  // namespace cordon::lsp
