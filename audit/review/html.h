// HTML in which other people's text cannot become markup: a string turns into Html only by being
// escaped.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace cordon::audit {

class Html {
 public:
  using Attributes = std::vector<std::pair<const char*, std::string>>;

  Html() = default;
  // Any bytes, shown as a terminal would show them.
  Html(const std::string& text);
  Html(const char* text) : Html(std::string(text)) {}

  // For markup that is written in our own source.
  static Html Verbatim(std::string_view markup);

  static Html Element(const char* name, const Attributes& attributes, const Html& content = {});

  Html& operator+=(const Html& more);
  friend Html operator+(Html first, const Html& second) { return first += second; }

  const std::string& markup() const { return markup_; }

 private:
  std::string markup_;
};

// `style` is the value of its class attribute, if any.
Html Tag(const char* name, const Html& content, const std::string& style = "");

// A heading that starts with '#' is that of a column of numbers.
class HtmlTable {
 public:
  explicit HtmlTable(std::vector<std::string_view> headings) : headings_(std::move(headings)) {}

  void Add(const std::vector<Html>& cells);
  Html Finish(const std::string& id = "") const;

 private:
  std::vector<std::string_view> headings_;
  Html rows_;
};

}  // namespace cordon::audit
