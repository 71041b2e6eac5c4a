#include "audit/review/html.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/raw_ostream.h>

#include "support/text.h"

namespace cordon::audit {

Html::Html(const std::string& text) {
  llvm::raw_string_ostream out(markup_);
  llvm::printHTMLEscaped(Printable(text), out);
}

Html Html::Verbatim(std::string_view markup) {
  Html html;
  html.markup_ = markup;
  return html;
}

Html Html::Element(const char* name, const Attributes& attributes, const Html& content) {
  Html html;
  html.markup_.append("<").append(name);
  for (const auto& [key, value] : attributes) {
    if (value.empty()) continue;
    html.markup_.append(" ").append(key).append("=\"").append(Html(value).markup_).append("\"");
  }
  html.markup_.append(">").append(content.markup_).append("</").append(name).append(">");
  return html;
}

Html& Html::operator+=(const Html& more) {
  markup_ += more.markup_;
  return *this;
}

Html Tag(const char* name, const Html& content, const std::string& style) {
  return Html::Element(name, {{"class", style}}, content);
}

void HtmlTable::Add(const std::vector<Html>& cells) {
  Html row;
  for (size_t i = 0; i < cells.size(); ++i) {
    row += Tag("td", cells[i], headings_[i].starts_with('#') ? "number" : "");
  }
  rows_ += Tag("tr", row);
}

Html HtmlTable::Finish(const std::string& id) const {
  Html head;
  for (llvm::StringRef heading : headings_) {
    const bool numbers = heading.consume_front("#");
    head += Tag("th", heading.str(), numbers ? "number" : "");
  }
  const Html table =
      Html::Element("table", {{"id", id}}, Tag("thead", Tag("tr", head)) + Tag("tbody", rows_));
  return Tag("div", table, "scroll");
}

}  // namespace cordon::audit
