#include "runtime-enforcer/commands/serve/requests.h"

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>

#include "runtime-enforcer/commands/serve/fields.h"
#include "support/quantity.h"
#include "support/text.h"

namespace cordon::enforcer::serve {
namespace {

using Body = Request::Body;

constexpr size_t kDefaultCollectedBytes = 1 << 20;
constexpr size_t kMaxLabelBytes = 16 << 10;
constexpr int kLastSignal = 64;

bool FlagOf(Fields& fields, const char* name) { return fields.Bool(name).value_or(false); }

uint64_t NeededNumber(Fields& fields, const char* name) {
  fields.Require({name});
  return fields.Number(name).value_or(0);
}

std::string NeededText(Fields& fields, const char* name) {
  fields.Require({name});
  return fields.Text(name).value_or("");
}

std::optional<std::chrono::milliseconds> TimeLimitOf(Fields& fields) {
  const std::chrono::milliseconds most = kMaxTimeLimit;
  const std::optional<uint64_t> limit = fields.Number("timeout_ms", 1, most.count());
  return limit ? std::optional(std::chrono::milliseconds(*limit)) : std::nullopt;
}

Labels LabelsOf(Fields& fields) {
  Labels labels = fields.TextMap("labels");
  size_t bytes = 0;
  for (const auto& [key, value] : labels) {
    bytes += key.size() + value.size();
    if (key.starts_with("cordon.")) fields.Reject("labels that start with `cordon.` are Cordon's");
  }
  if (bytes > kMaxLabelBytes) fields.Reject("`labels` may hold at most 16 KiB");
  return labels;
}

Traits TraitsFrom(Fields& fields) { return {LabelsOf(fields), FlagOf(fields, "approvals")}; }

OutputChoice OutputChoiceOf(Fields& fields) {
  const size_t most =
      fields.Number("max_output", 0, kMaxCollectedBytes).value_or(kDefaultCollectedBytes);
  const std::array heads = {most / 2, most, size_t{0}};
  const size_t head = heads.at(fields.Choice("keep", {"ends", "start", "end"}).value_or(0));
  return {FlagOf(fields, "stream"), head, most - head};
}

calls::WindowSize WindowOf(Fields& fields) {
  calls::WindowSize size;
  size.rows = fields.Number("rows", 1, UINT16_MAX).value_or(size.rows);
  size.columns = fields.Number("columns", 1, UINT16_MAX).value_or(size.columns);
  return size;
}

Body ReadRun(Fields& fields) {
  op::Run run{NeededNumber(fields, "sandbox")};
  CallRequest& call = run.call;
  fields.Require({"command"});
  call.command =
      fields.IsText("command")
          ? std::vector<std::string>{"sh", "-c", "--", fields.AnyText("command").value_or("")}
          : fields.Texts("command");
  call.folder = fields.Text("cwd").value_or("");
  call.variables = fields.TextMap("env");
  call.labels = LabelsOf(fields);
  call.time_limit = TimeLimitOf(fields);
  call.keeps_processes = FlagOf(fields, "keep_processes");
  call.joins_output = FlagOf(fields, "join_output");
  call.in_background = FlagOf(fields, "background");
  if (std::optional<Fields> tty = fields.Object("tty")) {
    call.terminal = WindowOf(*tty);
    fields.Reject(tty->Mistake());
  }
  run.more_input = fields.Bool("more_input").value_or(call.terminal.has_value());
  run.output = OutputChoiceOf(fields);
  if (call.in_background && run.more_input) fields.Reject("a background call has no input");
  fields.Reject(llvm::toString(call.Check()));
  return run;
}

Body ReadRunCode(Fields& fields) {
  op::RunCode run{NeededNumber(fields, "sandbox")};
  fields.Require({"code"});
  run.code = fields.AnyText("code").value_or("");
  run.time_limit = TimeLimitOf(fields);
  run.python = fields.Text("python").value_or(run.python);
  run.reset = FlagOf(fields, "reset");
  run.output = OutputChoiceOf(fields);
  return run;
}

Body ReadSignal(Fields& fields) {
  op::Signal signal{fields.Number("request").value_or(0)};
  if (signal.request == 0) {
    signal.sandbox = NeededNumber(fields, "sandbox");
    signal.call = NeededNumber(fields, "call");
  }
  fields.Require({"signal"});
  if (!fields.IsText("signal")) {
    signal.number = static_cast<int>(fields.Number("signal", 1, kLastSignal).value_or(0));
    return signal;
  }
  const std::string name = NeededText(fields, "signal");
  for (int number = 1; number <= kLastSignal; ++number) {
    const char* const known = ::sigabbrev_np(number);
    if (known != nullptr && name == std::string("SIG") + known) signal.number = number;
  }
  if (signal.number == 0) fields.Reject("`signal` must be a number, or a name such as SIGTERM");
  return signal;
}

Body ReadFork(Fields& fields) {
  if (fields.Has("sandbox") == fields.Has("snapshot"))
    fields.Reject("`fork` takes either `sandbox` or `snapshot`");
  return op::Fork{fields.Number("sandbox").value_or(0), fields.Text("snapshot").value_or(""),
                  fields.Number("count").value_or(1), TraitsFrom(fields)};
}

Body ReadAnswer(Fields& fields) {
  fields.Require({"answer"});
  const size_t answer =
      fields.Choice("answer", {kAnswerNames[0], kAnswerNames[1], kAnswerNames[2]}).value_or(2);
  return op::Resolve{NeededNumber(fields, "sandbox"), NeededText(fields, "question").substr(0, 64),
                     static_cast<Answer>(answer)};
}

std::string PathOf(Fields& fields) { return NeededText(fields, "path"); }

Body InSandbox(Fields& fields, files::Operation operation, bool streams = false) {
  return op::File{NeededNumber(fields, "sandbox"), std::move(operation), streams};
}

Body ReadRead(Fields& fields) {
  const bool streams = FlagOf(fields, "stream");
  files::Read read{PathOf(fields), fields.Number("offset", 0).value_or(0),
                   fields.Number("length", 0).value_or(files::kUnlimited)};
  read.max_bytes = streams
                       ? fields.Number("max_bytes", 0).value_or(files::kUnlimited)
                       : fields.Number("max_bytes", 0, kMaxCollectedBytes).value_or(read.max_bytes);
  return InSandbox(fields, std::move(read), streams);
}

Body ReadWrite(Fields& fields) {
  files::Write write{.path = PathOf(fields),
                     .has_more = FlagOf(fields, "more_input"),
                     .appends = FlagOf(fields, "append"),
                     .makes_parents = fields.Bool("parents").value_or(true)};
  if (const std::optional<uint64_t> mode = fields.Number("mode", 0, 07777)) write.mode = *mode;
  return InSandbox(fields, std::move(write));
}

Body ReadEdit(Fields& fields) {
  fields.Require({"old_text", "new_text"});
  return InSandbox(fields,
                   files::Edit{PathOf(fields), fields.AnyText("old_text").value_or(""),
                               fields.AnyText("new_text").value_or(""), FlagOf(fields, "all")});
}

template <files::Copy::Direction kDirection>
Body ReadCopy(Fields& fields) {
  files::Copy copy{.direction = kDirection,
                   .host_path = NeededText(fields, "host_path"),
                   .path = PathOf(fields),
                   .is_archive = FlagOf(fields, "archive"),
                   .follows_link = FlagOf(fields, "follow_link"),
                   .is_exact = fields.Bool("exact").value_or(true),
                   .max_bytes = fields.Number("max_bytes", 0).value_or(files::kUnlimited)};
  if (!copy.host_path.starts_with('/')) fields.Reject("`host_path` must be absolute");
  return InSandbox(fields, std::move(copy));
}

struct Operation {
  std::string_view name;
  Body (*read)(Fields& fields);
  bool needs_id = true;
};

// A braced list is evaluated in its order, so the first mistake is the same with every compiler.
constexpr Operation kOperations[] = {
    // NOLINT(*-avoid-c-arrays): its size is deduced.
    {"hello",
     [](Fields& fields) -> Body {
       const uint64_t version = NeededNumber(fields, "version");
       if (version == 0 || version == kProtocolVersion)
         return op::Hello{version, FlagOf(fields, "ends_with_process")};
       return Failure{Code::kVersion, "this server speaks version " +
                                          std::to_string(kProtocolVersion) + " of the protocol"};
     }},
    {"status", [](Fields& /*fields*/) -> Body { return op::Status{}; }},
    {"create",
     [](Fields& fields) -> Body {
       return op::Create{TraitsFrom(fields), fields.Text("snapshot").value_or("")};
     }},
    {"stop", [](Fields& fields) -> Body { return op::Stop{NeededNumber(fields, "sandbox")}; }},
    {"run", ReadRun},
    {"run_code", ReadRunCode},
    {"input",
     [](Fields& fields) -> Body {
       return op::Input{NeededNumber(fields, "request"), "", FlagOf(fields, "end")};
     },
     false},
    {"ack",
     [](Fields& fields) -> Body {
       fields.Require({"count"});
       return op::Ack{NeededNumber(fields, "request"), fields.Number("count", 0).value_or(0)};
     },
     false},
    {"signal", ReadSignal, false},
    {"resize",
     [](Fields& fields) -> Body {
       fields.Require({"rows", "columns"});
       return op::Resize{NeededNumber(fields, "request"), WindowOf(fields)};
     },
     false},
    {"cancel", [](Fields& fields) -> Body { return op::Cancel{NeededNumber(fields, "request")}; },
     false},
    {"answer", ReadAnswer, false},
    {"read", ReadRead},
    {"write", ReadWrite},
    {"edit", ReadEdit},
    {"stat",
     [](Fields& fields) {
       return InSandbox(fields, files::Stat{PathOf(fields), FlagOf(fields, "follow_link")});
     }},
    {"list", [](Fields& fields) { return InSandbox(fields, files::List{PathOf(fields)}); }},
    {"mkdir", [](Fields& fields) { return InSandbox(fields, files::MakeFolder{PathOf(fields)}); }},
    {"remove",
     [](Fields& fields) {
       return InSandbox(fields, files::Remove{PathOf(fields), FlagOf(fields, "recursive")});
     }},
    {"rename",
     [](Fields& fields) {
       return InSandbox(fields, files::Rename{PathOf(fields), NeededText(fields, "to")});
     }},
    {"copy_in", ReadCopy<files::Copy::Direction::kIn>},
    {"copy_out", ReadCopy<files::Copy::Direction::kOut>},
    {"snapshot",
     [](Fields& fields) -> Body {
       return op::Snapshot{NeededNumber(fields, "sandbox"), FlagOf(fields, "keep")};
     }},
    {"rollback",
     [](Fields& fields) -> Body {
       return op::Rollback{NeededNumber(fields, "sandbox"), NeededText(fields, "snapshot")};
     }},
    {"fork", ReadFork},
    {"remove_snapshot",
     [](Fields& fields) -> Body { return op::RemoveSnapshot{NeededText(fields, "snapshot")}; }},
};

}  // namespace

std::string* RequestLine::Payload() {
  if (auto* const run = std::get_if<op::Run>(&request.body))
    return run->call.in_background ? nullptr : &run->input;
  if (auto* const input = std::get_if<op::Input>(&request.body)) return &input->bytes;
  auto* const file = std::get_if<op::File>(&request.body);
  auto* const write = file != nullptr ? std::get_if<files::Write>(&file->operation) : nullptr;
  return write != nullptr ? &write->content : nullptr;
}

llvm::Expected<RequestLine> ParseRequestLine(std::string line) {
  CORDON_ASSIGN(Fields fields, Fields::Parse(std::move(line)));
  const bool has_id = fields.Has("id");
  const bool has_payload = fields.Has("bytes");
  const std::optional<uint64_t> id = fields.Number("id");
  const std::optional<uint64_t> bytes = fields.Number("bytes", 0);
  if (has_id != id.has_value() || has_payload != bytes.has_value())
    return MakeError(fields.Mistake());

  RequestLine parsed{{id.value_or(0)}, bytes.value_or(0)};
  Body& body = parsed.request.body;
  const std::string name = NeededText(fields, "op");
  const auto* const operation = std::ranges::find(kOperations, name, &Operation::name);
  if (operation == std::end(kOperations)) {
    fields.Reject("unknown operation " + Quoted(name.substr(0, 100)));
  } else {
    if (operation->needs_id && !has_id) fields.Reject("`id` is missing");
    body = operation->read(fields);
    // It takes a process, and only requests with an id count towards a connection's limit.
    if (const auto* const signal = std::get_if<op::Signal>(&body);
        signal != nullptr && signal->request == 0 && !has_id) {
      fields.Reject("a `signal` that names a call's number needs an `id`");
    }
    // A client of another version may send fields that this one does not know.
    if (std::holds_alternative<Failure>(body)) return parsed;
  }
  if (parsed.payload_bytes > 0 && parsed.Payload() == nullptr)
    fields.Reject("this request takes no payload");
  if (std::string mistake = fields.Mistake(); !mistake.empty())
    body = Failure{Code::kBadRequest, std::move(mistake)};
  return parsed;
}

}  // namespace cordon::enforcer::serve
