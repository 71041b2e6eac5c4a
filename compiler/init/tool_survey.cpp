// The project may be a stranger's. So tools are asked from the root folder and are not looked for
// in the project, whose files can then neither run here nor earn it a mount or a host.
#include "compiler/init/tool_survey.h"

#include <cstdlib>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include "compiler/policy/network_evaluate.h"
#include "support/accounts.h"
#include "support/child_process.h"
#include "support/files.h"
#include "support/folders.h"
#include "support/installation.h"
#include "support/search_path.h"
#include "support/text.h"

namespace cordon {
namespace {

using llvm::StringRef;

constexpr std::chrono::minutes kLongestAnswer{3};  // Gradle takes its time.
constexpr size_t kMaxAnswerBytes = 64 << 10;

std::string ValueOf(StringRef name) {
  const char* const value = std::getenv(name.str().c_str());
  return value != nullptr ? value : "";
}

std::string PathOutside(const std::string& project) {
  const std::string path = ValueOf("PATH");
  std::string kept;
  for (const StringRef folder : llvm::split(path, ':')) {
    const std::string real = ToOptional(RealPath(folder.str())).value_or(project);
    if (StartsWith(folder, "/") && !IsWithin(real, project) && !IsWithin(folder, project))
      kept += folder.str() + ":";
  }
  return kept + kSystemPath;
}

}  // namespace

std::string PortablePath(const std::string& path) {
  const std::string home = Normalised(HomeFolder());
  return home.size() > 1 && IsWithin(path, home) ? "~" + path.substr(home.size()) : path;
}

llvm::Error ToolSurvey::Add(const KnownTool& tool, const std::string& why) {
  if (!added_.insert(tool.name).second) return llvm::Error::success();
  for (const std::string& parent : tool.Words("policy")) project_.parents.emplace(parent, why);
  for (const std::string& command : tool.Words("agent")) {
    if (!FindOnPath(command))
      return MakeError(Quoted(command) + " is not on your PATH; install it first");
    AddProgram(command, tool);
    if (project_.agent.empty()) project_.agent = command;
  }
  for (const std::string& name : tool.Words("needs"))
    CORDON_TRY(Add(*std::ranges::find(KnownTools(), name, &KnownTool::name), why));
  AddKeys(tool);
  for (const ToolFact& fact : tool.facts)
    CORDON_TRY(fact.key == "ask" ? Ask(tool, fact.value) : Apply(tool, fact));
  return llvm::Error::success();
}

llvm::Error ToolSurvey::Apply(const KnownTool& tool, const ToolFact& fact) {
  const auto& [key, value] = fact;
  const std::vector<std::string> words = KnownTool{"", {fact}}.Words(key);
  const auto [first, rest] = StringRef(value).split(key == "file" ? '\n' : ' ');
  if (key == "programs") {
    for (const std::string& name : words) AddProgram(name, tool);
  } else if (key == "program") {
    AddProgram(value, tool);
  } else if (key == "read") {
    const auto [source, target] = StringRef(value).rsplit(" at ");
    AddRead(source.str(), target.str(), tool);
  } else if (key == "keep") {
    for (const std::string& target : words) project_.grants[target] = {key, "", tool.name};
  } else if (key == "file") {
    project_.grants.try_emplace(first.str(), Project::Grant{key, "", tool.name})
        .first->second.what += rest.str() + "\n";
  } else if (key == "socket") {
    project_.sockets[first.str()] = project_.settings[first.str()] = rest;
  } else if (key == "pass") {
    for (const std::string& name : words) {
      if (!ValueOf(name).empty()) project_.variables.insert(name);
      if (ValueOf(name).starts_with('/')) AddRead(ValueOf(name), "", tool);
    }
  } else if (key == "set") {
    if (!rest.empty()) project_.settings[first.str()] = WithoutLogin(rest.str(), tool);
  } else if (key == "registry" || key == "mirror") {
    const std::vector<std::string> posts = tool.Words("post");
    for (const std::string& url : words) {
      AddHost(WithoutLogin(url, tool), {tool.name + " downloads from it",
                                        key == "mirror",
                                        true,
                                        {posts.begin(), posts.end()},
                                        /*is_registry=*/true});
    }
  } else if (key == "get") {
    AddHost("https://" + first.str(), {.why = rest.str(), .only_downloads = true});
  } else if (key == "host") {
    AddHost("https://" + first.str(), {rest.str(), /*is_private=*/true});
  } else if (key == "quiet") {
    for (const std::string& host : words) project_.unneeded.emplace(host, tool.name);
  } else if (key == "note") {
    project_.notes.push_back(value);
  }
  return llvm::Error::success();
}

llvm::Error ToolSurvey::Ask(const KnownTool& tool, const std::string& script) {
  CORDON_ASSIGN(const TemporaryFolder empty,
                TemporaryFolder::Make(TemporaryRoot(), "cordon-init-"));
  CORDON_ASSIGN(const Captured answer,
                Capture({"/bin/sh", "-c", script},
                        {.variables = {{"PATH", PathOutside(folder_)},
                                       {"PROJECT", folder_},
                                       {"SCRATCH", empty.path()}},
                         .folder = "/",
                         .group = ChildOptions::Group::kOwnSession},
                        {.max_bytes = kMaxAnswerBytes, .time_limit = kLongestAnswer}));
  if (!answer.ok()) {
    project_.notes.push_back(
        tool.name +
        " is not installed, or did not say what it uses. The policy may lack its registry.");
  }
  if (answer.exceeded != Captured::Limit::kNone) return llvm::Error::success();
  for (const ToolFact& fact : ParseFacts(answer.out)) CORDON_TRY(Apply(tool, fact));
  return llvm::Error::success();
}

void ToolSurvey::AddProgram(const std::string& name, const KnownTool& tool) {
  const std::optional<Installation> found = FindInstallation(name, folder_);
  if (!found) return;
  if (!found->search.empty()) project_.variables.insert("PATH");
  for (const std::string& part : found->parts) AddRead(part, "", tool);
}

void ToolSurvey::AddRead(const std::string& path, const std::string& target,
                         const KnownTool& tool) {
  const std::string full =
      Normalised(path.starts_with("~/") ? HomeFolder() + path.substr(1) : path);
  if (!IsWorthMounting(full, folder_)) return;
  const std::string source = PortablePath(full);
  const auto holds_it = [&](const auto& entry) {
    return entry.second.verb == "read" && entry.first == entry.second.what &&
           IsWithin(source, entry.first);
  };
  if (target.empty() && llvm::any_of(project_.grants, holds_it)) return;
  project_.grants[target.empty() ? source : target] = {"read", source, tool.name};
}

// Each key that the caller has. With none, the first, so that the run asks for it by name.
void ToolSurvey::AddKeys(const KnownTool& tool) {
  std::vector<std::vector<std::string>> keys;  // The variable, header, host, and host's variable.
  for (const ToolFact& fact : tool.facts) {
    if (fact.key == "key") keys.emplace_back(KnownTool{"", {fact}}.Words("key")).resize(4);
  }
  const auto is_unset = [](const auto& key) { return ValueOf(key[0]).empty(); };
  if (!keys.empty() && llvm::all_of(keys, is_unset)) {
    keys.resize(1);
    project_.notes.push_back("Export " + keys[0][0] + " before you run " + tool.name +
                             ". The agent itself gets only a stand-in for it.");
  } else {
    std::erase_if(keys, is_unset);
  }
  for (const std::vector<std::string>& key : keys) {
    const std::string own = WithoutLogin(ValueOf(key[3]), tool);
    const std::string host = AddHost(own.empty() ? "https://" + key[2] : own,
                                     {"The model of " + tool.name, !own.empty()});
    if (host.empty()) continue;
    project_.keys[key[0]] = {host, key[1]};
    if (!own.empty()) project_.settings[key[3]] = own;
    if (own.starts_with("http://")) {
      project_.notes.push_back(key[3] +
                               " is plain HTTP, and Cordon sends a real key only over TLS. If that "
                               "server checks the key, use HTTPS.");
    }
  }
}

std::string ToolSurvey::AddHost(const std::string& url, const Project::Host& host) {
  const auto [scheme, rest] = StringRef(url).split("://");
  if (!EndsWith(scheme, "https") && !EndsWith(scheme, "http")) return "";
  StringRef authority = rest.take_until([](char c) { return c == '/' || c == '?' || c == '#'; });
  const std::string wildcard = authority.consume_front("*.") ? "*." : "";
  const auto endpoint = Endpoint::Parse(authority, EndsWith(scheme, "https") ? 443 : 80);
  if (!endpoint) {
    project_.notes.push_back("No rule can name the host of " + Quoted(url) + ".");
    return "";
  }
  const std::string name = wildcard + endpoint->ToString();
  Project::Host& known = project_.hosts.try_emplace(name, host).first->second;
  known.is_private = (known.is_private || host.is_private) && !endpoint->name.empty();
  known.only_downloads &= host.only_downloads;
  known.is_registry &= host.is_registry;
  known.posts.insert(host.posts.begin(), host.posts.end());
  return name;
}

// A policy is for version control, so a URL's user and password stay out of it.
std::string ToolSurvey::WithoutLogin(std::string text, const KnownTool& tool) {
  for (size_t at = 0; (at = text.find("://", at)) != std::string::npos;) {
    at += std::string_view("://").size();
    const size_t sign = text.rfind('@', text.find_first_of("/ ", at));
    if (sign == std::string::npos || sign < at) continue;
    text.erase(at, sign + 1 - at);
    const std::string note = "A login in the settings of " + tool.name +
                             " was left out. If it is needed, give it as a `secret`.";
    if (!llvm::is_contained(project_.notes, note)) project_.notes.push_back(note);
  }
  return text;
}

}  // namespace cordon
