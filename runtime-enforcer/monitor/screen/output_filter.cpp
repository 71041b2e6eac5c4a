#include "runtime-enforcer/monitor/screen/output_filter.h"

#include <algorithm>
#include <array>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include "support/text.h"

namespace cordon::enforcer {
namespace {

template <typename T>
bool IsAmong(const std::type_identity_t<T>& value, std::initializer_list<T> values) {
  return std::ranges::count(values, value) > 0;
}

bool IsOneOf(std::string_view name, std::initializer_list<std::string_view> names) {
  return IsAmong(name, names);
}

bool IsOneOf(uint32_t number, std::initializer_list<uint32_t> numbers) {
  return IsAmong(number, numbers);
}

// Moving, erasing, scrolling, colours, tab stops, margins and the cursor's shape.
bool Draws(std::string_view name) {
  constexpr std::string_view kLetters = "@ABCDEFGHIJKLMPSTXZ`abdefgmrsu";
  return (name.size() == 1 && kLetters.find(name[0]) != std::string_view::npos) ||
         IsOneOf(name, {"?J", "?K", " q", " @", " A", "\"q", "!p", "'}", "'~", "$x", "$z", "$v"});
}

// The mouse, the focus, the colour scheme, the window's size and Windows' key events.
bool SendsReports(uint32_t mode) {
  return IsOneOf(mode, {9, 1000, 1002, 1003, 1004, 2031, 2048, 9001});
}

// How keys and the mouse are encoded, wrapping, the cursor, the alternate screen and the like.
bool IsHarmlessMode(uint32_t mode) {
  return IsOneOf(mode, {1,    4,    5,    6,    7,    12,   25,   45,   47,   66,
                        67,   69,   80,   1005, 1006, 1007, 1015, 1016, 1034, 1036,
                        1039, 1047, 1048, 1049, 2004, 2026, 2027, 7727, 8452});
}

// A picture in sixels has numbers and a 'q' before its data.
bool IsSixel(std::string_view content) {
  const size_t end = content.find_first_not_of("0123456789;");
  return end != std::string_view::npos && content[end] == 'q';
}

}  // namespace

std::string OutputFilter::Filter(std::string_view bytes, bool workload_reads) {
  workload_reads_ = workload_reads;
  parser_.Feed(bytes, *this);
  std::string shown = std::exchange(shown_, "");
  return access_ == TerminalAccess::kUnfiltered ? std::string(bytes) : shown;
}

std::string OutputFilter::Undo() const {
  const std::string undo = modes_.Undo();
  // Unfiltered output may have stopped inside a sequence, which CAN ends.
  return access_ == TerminalAccess::kUnfiltered && !undo.empty() ? '\x18' + undo : undo;
}

std::string OutputFilter::Summary() const {
  if (access_ == TerminalAccess::kUnfiltered) return "";
  std::string text;
  if (refused_clipboard_) {
    text +=
        "cordon: the output was kept from setting your clipboard; to allow that, write `terminal "
        "clipboard` in the policy\n";
  }
  if (refused_report_)
    text += "cordon: the output was kept from making your terminal type its title or clipboard\n";
  return text;
}

bool OutputFilter::Passes(Kind kind) {
  const bool passes = access_ == TerminalAccess::kUnfiltered || kind == Kind::kHarmless ||
                      (kind == Kind::kQuestion && workload_reads_);
  has_asked_ = has_asked_ || (passes && kind != Kind::kHarmless);
  return passes;
}

void OutputFilter::OnText(std::string_view text) {
  modes_.OnText(text);
  const size_t start = shown_.size();
  shown_ += text;
  // ENQ makes a terminal type its answerback message.
  if (text.find('\x05') != std::string_view::npos)
    shown_.erase(std::remove(shown_.begin() + std::ptrdiff_t(start), shown_.end(), '\x05'),
                 shown_.end());
}

void OutputFilter::OnEscape(std::string_view text) {
  // The second kind picks a character set, or a line's size.
  const bool is_known =
      text.size() == 1
          ? std::string_view("6789=>DEHMNOcgno").find(text[0]) != std::string_view::npos
          : text.size() == 2 && IsOneOf(text.substr(0, 1), {"(", ")", "*", "+", "#"});
  if (!Passes(is_known ? Kind::kHarmless : Kind::kRefused)) return;
  modes_.OnEscape(text);
  shown_.append("\x1b").append(text);
}

OutputFilter::Kind OutputFilter::Judge(const ControlSequence& sequence) {
  const auto& [name, numbers] = sequence;
  const uint32_t first = numbers[0];
  const auto harmless_if = [](bool holds) { return holds ? Kind::kHarmless : Kind::kRefused; };
  const auto question_if = [](bool holds) { return holds ? Kind::kQuestion : Kind::kRefused; };
  if (Draws(name) || IsOneOf(name, {">u", "=u"})) return Kind::kHarmless;
  if (name == ">m") return harmless_if(first <= 4);
  if (name == "h" || name == "l")
    return harmless_if(numbers.size() == 1 && IsOneOf(first, {4, 34}));
  // The entries beneath the workload's are the shell's.
  if (name == "<u") return harmless_if(std::max(first, 1U) <= modes_.keyboard_depth());
  if (name == "t") {
    if (first == 22 || first == 23)
      return harmless_if(first == 22 || modes_.title_depth() > (saved_title_ ? 1 : 0));
    refused_report_ = refused_report_ || first == 20 || first == 21;
    return question_if(IsOneOf(first, {14, 16, 18}) && numbers.size() <= 2);  // The window's size.
  }
  // The status, the cursor's position and the colour scheme.
  if (name == "n") return question_if(numbers.size() == 1 && IsOneOf(first, {5, 6}));
  if (name == "?n") return question_if(numbers.size() == 1 && IsOneOf(first, {6, 996}));
  // What the terminal is, and what it supports. With another number, some take it for an answer.
  if (IsOneOf(name, {"c", ">c", "=c", ">q", "?u"})) return question_if(first == 0);
  if (name == "?S") return question_if(numbers.size() > 1 && IsOneOf(numbers[1], {1, 4}));
  return question_if(IsOneOf(name, {"$p", "?$p", "?m"}));
}

void OutputFilter::Show(const ControlSequence& sequence, std::string_view text) {
  modes_.OnControl(sequence);
  shown_.append("\x1b[").append(text);
}

// One sequence may set several, and each is judged alone.
void OutputFilter::OnPrivateModes(const ControlSequence& sequence) {
  ControlSequence kept{sequence.name};
  std::string text;
  for (const uint32_t mode : sequence.numbers) {
    Kind kind = IsHarmlessMode(mode) ? Kind::kHarmless : Kind::kRefused;
    if (SendsReports(mode)) kind = sequence.name == "?h" ? Kind::kQuestion : Kind::kHarmless;
    if (!Passes(kind)) continue;
    kept.numbers.push_back(mode);
    text += (text.empty() ? "?" : ";") + std::to_string(mode);
  }
  if (!text.empty()) Show(kept, text + sequence.name.back());
}

void OutputFilter::OnControl(std::string_view text) {
  const std::optional<ControlSequence> sequence = ControlSequence::Parse(text);
  if (!sequence) return;
  if (sequence->name == "?h" || sequence->name == "?l") return OnPrivateModes(*sequence);
  if (!Passes(Judge(*sequence))) return;
  if (sequence->name == "n" && sequence->numbers[0] == 5) ++status_questions_;
  Show(*sequence, text);
}

OutputFilter::Kind OutputFilter::JudgeCommand(uint32_t number, std::string_view rest) {
  const bool asks = rest.find('?') != std::string_view::npos;
  if (number == 52) {
    const bool allowed = !asks && access_ >= TerminalAccess::kClipboard;
    (asks ? refused_report_ : refused_clipboard_) |= !allowed;
    return allowed ? Kind::kHarmless : Kind::kRefused;
  }
  // Colours. Some terminals repeat a value that they cannot read, so a question holds only numbers.
  if (number == 4 || (number >= 10 && number <= 19)) {
    if (!asks) return Kind::kHarmless;
    return rest.find_first_not_of("0123456789;?") == std::string_view::npos ? Kind::kQuestion
                                                                            : Kind::kRefused;
  }
  // A notification or a progress bar. With another digit it is a command to ConEmu.
  const bool notifies =
      (number == 9 && (rest.starts_with("4;") || rest.find_first_of("0123456789") != 0)) ||
      (number == 777 && rest.starts_with("notify;"));
  // Titles, links, the marks of a prompt, and resets of colours.
  const bool is_known = IsOneOf(number, {0, 1, 2, 8, 104, 133}) || (number >= 110 && number <= 119);
  return notifies || is_known ? Kind::kHarmless : Kind::kRefused;
}

void OutputFilter::OnString(char kind, std::string_view content, std::string_view end) {
  const auto [head, rest] = llvm::StringRef(content).split(';');
  uint32_t number = 0;
  if (kind == ']' && !head.getAsInteger(10, number)) {
    if (!Passes(JudgeCommand(number, rest))) return;
    if (number <= 2 && access_ != TerminalAccess::kUnfiltered && !std::exchange(saved_title_, true))
      Show({"t", {22}}, "22;0t");
    modes_.OnCommand(number, rest);
  } else {
    // Some terminals repeat a request for a setting that they do not know.
    const bool asks = kind == 'P' && IsOneOf(content, {"$qm", "$q q", "$qr"});
    const Kind otherwise = kind == 'P' && IsSixel(content) ? Kind::kHarmless : Kind::kRefused;
    if (!Passes(asks ? Kind::kQuestion : otherwise)) return;
  }
  shown_.append({'\x1b', kind}).append(content).append(end);
}

}  // namespace cordon::enforcer
