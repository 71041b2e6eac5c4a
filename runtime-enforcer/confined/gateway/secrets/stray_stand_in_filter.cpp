// Reports each stand-in that is still in a request when it leaves. It changes nothing, since a
// stand-in is of no use outside the sandbox.
#include <algorithm>
#include <set>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include "runtime-enforcer/confined/gateway/gateway_context.h"
#include "runtime-enforcer/confined/gateway/secrets/frames.h"
#include "runtime-enforcer/confined/gateway/secrets/request_target.h"
#include "runtime-enforcer/confined/gateway/secrets/secret_filters.h"

namespace cordon::enforcer {
namespace {

using SecretForm = SecretRule::Form;

constexpr size_t kMaxNotesPerRequest = 8;

// Whether a policy could name this header or parameter without any escape.
bool IsPlainName(llvm::StringRef name) {
  return !name.empty() && name.size() <= 64 && llvm::all_of(name, [](char c) {
    return llvm::isAlnum(c) || c == '-' || c == '_' || c == '.';
  });
}

// With the real value in one of these, a server would show it to others or act on it.
bool IsUnsafeHeader(const std::string& name) {
  const std::string lower = llvm::StringRef(name).lower();
  return llvm::is_contained(std::array{"host", "user-agent", "referer", "origin", "content-type"},
                            lower);
}

class StrayStandInFilter : public HttpFilter {
 public:
  using HttpFilter::HttpFilter;

  void RequestHead(HttpHead head) override {
    const RequestTarget target(head.target);
    Search(target.path, "the path");
    for (const auto& [name, value] : target.query) {
      Search(name, "the query");
      if (!value) continue;
      if (!IsPlainName(name)) {
        Search(*value, "the query");
      } else {
        Search(*value, "the query parameter " + name,
               SecretRule{.form = SecretForm::kQuery, .parameter = name});
      }
    }
    for (const auto& [name, value] : head.fields) {
      const bool advisable = IsPlainName(name) && !IsUnsafeHeader(name);
      Search(value, "the header " + name,
             advisable ? std::optional(SecretRule{.header = name}) : std::nullopt);
    }
    if (head.Lists("upgrade", "websocket")) frames_.emplace(FrameReader::Format::kWebSocket);
    link().RequestHead(std::move(head));
  }

  void RequestBody(std::string_view piece) override {
    SearchStream(piece, "the body");
    link().RequestBody(piece);
  }

  void UpgradedFromClient(std::string_view bytes) override {
    for (std::string_view rest = bytes; frames_ && !rest.empty();) {
      const std::optional<FrameReader::Piece> piece = frames_->Next(rest);
      if (!piece || (piece->header[1] & 0x80) == 0) continue;
      // A client scrambles each frame with the last four bytes of its header.
      const std::string_view key = piece->header.substr(piece->header.size() - 4);
      std::string plain(piece->bytes);
      for (size_t at = 0; at < plain.size(); ++at) plain[at] ^= key[(piece->offset + at) % 4];
      SearchStream(plain, "a WebSocket message");
    }
    link().UpgradedFromClient(bytes);
  }

 private:
  void SearchStream(std::string_view piece, const std::string& place) {
    tail_ += piece.substr(0, stand_ins_.reach());
    Search(tail_, place);
    if (piece.size() > stand_ins_.reach()) Search(piece, place);
    tail_ = std::string(stand_ins_.OpenEnd(piece.size() > stand_ins_.reach() ? piece : tail_));
  }

  // `rule` would replace a stand-in in this place.
  void Search(std::string_view text, const std::string& place,
              const std::optional<SecretRule>& rule = std::nullopt) {
    for (auto match = stand_ins_.Find(text); match && noted_.size() < kMaxNotesPerRequest;
         match = stand_ins_.Find(text, match->end)) {
      if (noted_.emplace(match->form->tag, place).second)
        Note(secrets_.SecretOfTag(match->form->tag), place, rule);
    }
  }

  void Note(const Secret& secret, std::string place, std::optional<SecretRule> rule) {
    const Endpoint& endpoint = link().endpoint();
    const auto named = [&](const SecretRule& each) { return each.name == secret.name(); };
    const auto applies = [&](const SecretRule& each) {
      return named(each) && SecretApplies(each, endpoint);
    };
    const std::vector<SecretRule>& rules = secrets_.rules();
    const auto own = std::ranges::find_if(rules, applies);
    const bool at_home = own != rules.end();
    const Report& request = link().report();
    std::string line;
    if (at_home && !request.tls) {
      place += ", without TLS";
    } else if (at_home && rule && !secret.signs()) {
      rule->name = secret.name();
      for (const HostPattern& host : own->hosts) {
        if (Matches(host, Action::kAllow, endpoint)) rule->hosts = {host};
      }
      line = rule->ToString();
      // A second copy in the right place, or one in a TRACE, needs no new line.
      const auto covers = [&](const SecretRule& each) {
        return applies(each) && each.form == rule->form && each.parameter == rule->parameter &&
               llvm::StringRef(each.header).equals_insensitive(rule->header);
      };
      if (std::ranges::any_of(rules, covers)) line.clear();
    }
    link().context().monitor.Tell(
        {.kind = Report::Kind::kSecret,
         .target = request.target,
         .rule = (at_home ? own : std::ranges::find_if(rules, named))->origin.ToString(),
         .owner = request.owner,
         .secrets = {secret.name()},
         .connection = request.connection,
         .note = {at_home ? SecretNote::Kind::kMisplaced : SecretNote::Kind::kOtherHost,
                  std::move(place), std::move(line)}});
  }

  const Secrets& secrets_ = link().context().secrets;
  const ValueFinder& stand_ins_ = secrets_.stand_ins();
  std::set<std::pair<size_t, std::string>> noted_;
  std::optional<FrameReader> frames_;
  std::string tail_;  // The end of the last piece, in which a stand-in may have begun.
};

}  // namespace

std::unique_ptr<HttpFilter> MakeStrayStandInFilter(FilterLink& link, const HttpHead& /*request*/) {
  return link.context().secrets.empty() ? nullptr : std::make_unique<StrayStandInFilter>(link);
}

}  // namespace cordon::enforcer
