#include "runtime-enforcer/testing/site.h"

#include <filesystem>
#include <fstream>
#include <sstream>

#include <nlohmann/json.hpp>

namespace cordon::testing {
namespace {

namespace fs = std::filesystem;

constexpr uid_t kOrdinaryUser = 54321;

void Give(const fs::path& path, uid_t user) {
  if (user != ::geteuid()) REQUIRE(::lchown(path.c_str(), user, user) == 0);
}

std::vector<nlohmann::json> Lines(const ProcessResult& result) {
  INFO(result.err);
  REQUIRE(result.status == 0);
  std::vector<nlohmann::json> values;
  std::istringstream stream(result.out);
  for (std::string line; std::getline(stream, line);) values.push_back(nlohmann::json::parse(line));
  return values;
}

std::string Text(const nlohmann::json& value) {
  return value.is_string() ? value.get<std::string>() : value.dump();
}

}  // namespace

Site Site::ForEachUser() {
  const uid_t self = ::geteuid();
  const std::vector<uid_t> users =
      self == 0 ? std::vector<uid_t>{0, kOrdinaryUser} : std::vector{self};
  return Site(GENERATE_COPY(from_range(users)));
}

Site Site::ForOrdinaryUser() { return Site(::geteuid() == 0 ? kOrdinaryUser : ::geteuid()); }

Site::Site(uid_t user) : user_(user) {
  UNSCOPED_INFO("as user " << user);
  for (const char* const folder : {"", "work", "home"}) {
    fs::create_directories(scratch_ / folder);
    Give(scratch_ / folder, user);
  }
  // The build tree may be out of an ordinary user's reach.
  Words programs = {"cordon", "probe"};
  std::error_code error;
  for (const fs::directory_entry& helper :
       fs::directory_iterator(BuiltPath("libexec/cordon"), error)) {
    programs.push_back("libexec/cordon" / helper.path().filename());
  }
  fs::create_directories(scratch_ / "libexec/cordon");
  for (const std::string& program : programs) {
    fs::create_hard_link(BuiltPath(program), scratch_ / program, error);
    if (error) fs::copy_file(BuiltPath(program), scratch_ / program);
  }
  options.cwd = scratch_ / "work";
  options.env = {{"HOME", scratch_ / "home"},
                 {"CORDON_HOME", scratch_ / "store"},
                 {"LC_ALL", "C"},
                 {"PATH", "/usr/bin:/bin"}};
  if (user != ::geteuid()) options.user = user;
}

std::string Site::Write(const std::string& name, const std::string& content) const {
  std::string path = scratch_.Write("work/" + name, content);
  for (fs::path part = path; part != options.cwd; part = part.parent_path()) Give(part, user_);
  return path;
}

void Site::Policy(const std::string& body) const {
  Write("p.cordon", "policy p extends std.base {\n" + body +
                        "\nisolation namespace\nmounts { read \"" + Outside("probe") +
                        "\" at \"/probe\" }\n}\n");
}

Words Site::RunLine(const Words& command, const Words& flags) const {
  Words line = {Outside("cordon"), "run", "-p", "p.cordon"};
  line.insert(line.end(), flags.begin(), flags.end());
  line.emplace_back("--");
  line.insert(line.end(), command.begin(), command.end());
  return line;
}

ProcessResult Site::Run(const Words& command, const Words& flags) const {
  ProcessResult result = testing::Run(RunLine(command, flags), options);
  UNSCOPED_INFO("user " << user_ << ", status " << result.status
                        << ", standard error: " << result.err);
  return result;
}

ProcessResult Site::ShellAfterMounting(const std::string& setup, const std::string& script) const {
  Words line = {"unshare", "--user", "--map-root-user",       "--mount",
                "sh",      "-ec",    setup + "; exec \"$@\"", "sh"};
  for (const std::string& word : RunLine({"sh", "-c", script})) line.push_back(word);
  return testing::Run(line, options);
}

ProcessResult Site::Script(const std::string& script) const {
  return testing::Run(
      {"sh", "-c", "run() { \"$0\" run -p p.cordon -- \"$@\"; }; " + script, Outside("cordon")},
      options);
}

std::string Site::Probe(const std::string& how, const std::vector<uint64_t>& numbers) const {
  Words command = {"/probe", how};
  for (const uint64_t number : numbers) command.push_back(std::to_string(number));
  const ProcessResult result = Run(command);
  return result.status == 0 ? result.out.substr(0, result.out.find('\n'))
                            : "status " + std::to_string(result.status);
}

ProcessResult Site::Cordon(Words arguments) const {
  arguments.insert(arguments.begin(), Outside("cordon"));
  return testing::Run(arguments, options);
}

Words Site::Events(const Words& fields, const std::string& kind) const {
  Words events;
  for (const nlohmann::json& event :
       Lines(Cordon({"audit", "query", "--run", "last", "--kind", kind, "--format", "json"}))) {
    std::string text;
    for (const std::string& field : fields) {
      text += (text.empty() ? "" : " ") + (event.contains(field) ? Text(event[field]) : "-");
    }
    events.push_back(text);
  }
  return events;
}

std::string Site::Record(const std::string& pointer) const {
  const std::string id =
      Lines(Cordon({"audit", "query", "--run", "last", "--format", "json"})).at(0).at("run");
  for (const fs::directory_entry& day :
       fs::directory_iterator(options.env.at("CORDON_HOME") + "/runs")) {
    const fs::path record = day.path() / id / "record.json";
    if (!fs::exists(record)) continue;
    const std::string payload = nlohmann::json::parse(Read(record))["dsseEnvelope"]["payload"];
    const nlohmann::json statement =
        nlohmann::json::parse(testing::Run({"base64", "-d"}, {.input = payload}).out);
    return Text(
        statement.value(nlohmann::json::json_pointer("/predicate" + pointer), nlohmann::json()));
  }
  return "no record";
}

bool IsRunning(const std::string& marker) {
  for (const fs::directory_entry& entry : fs::directory_iterator("/proc")) {
    std::ifstream file(entry.path() / "cmdline");
    for (std::string word; std::getline(file, word, '\0');) {
      if (word == marker) return true;
    }
  }
  return false;
}

}  // namespace cordon::testing
