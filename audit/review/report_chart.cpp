#include "audit/review/report_chart.h"

#include <algorithm>
#include <string>

#include "audit/index/rows.h"

namespace cordon::audit {
namespace {

constexpr int kBarWidth = 14;
constexpr int kLabelHeight = 22;
constexpr int kBarHeight = 64;
constexpr int kSeriesHeight = kLabelHeight + kBarHeight + 8;
constexpr int kTicks = 4;
constexpr int64_t kMinute = 60'000'000;

Html Label(int x, int y, const std::string& text, const char* anchor = "start") {
  return Html::Element(
      "text", {{"x", std::to_string(x)}, {"y", std::to_string(y)}, {"text-anchor", anchor}}, text);
}

}  // namespace

Chart::Chart(int64_t first, int64_t last)
    : first_(first), step_(std::max<int64_t>(last - first, 0) / kBars + 1) {}

void Chart::Add(int64_t time, bool refused, int64_t count) {
  int64_t& bar =
      (refused ? refused_ : others_)[std::clamp<int64_t>((time - first_) / step_, 0, kBars - 1)];
  bar = SaturatingSum(bar, count);
}

Html Chart::Bars(const Series& series, const char* style, const char* label, int top) const {
  const int64_t most = std::ranges::max(series);
  const int base = top + kLabelHeight + kBarHeight;
  Html html = Label(
      0, top + 14, label + (most == 0 ? ": none" : " (tallest bar: " + std::to_string(most) + ")"));
  html += Html::Element(
      "path", {{"d", "M0 " + std::to_string(base) + ".5h" + std::to_string(kBars * kBarWidth)}});
  for (int i = 0; i < kBars; ++i) {
    if (series[i] <= 0) continue;
    const int height =
        std::max(2, static_cast<int>(kBarHeight * static_cast<double>(series[i]) / most));
    const std::string from = FormatMicroseconds(first_ + i * step_);
    html += Html::Element("rect",
                          {{"class", style},
                           {"x", std::to_string(i * kBarWidth + 1)},
                           {"y", std::to_string(base - height)},
                           {"width", std::to_string(kBarWidth - 2)},
                           {"height", std::to_string(height)},
                           {"data-from", from},
                           {"data-to", FormatMicroseconds(first_ + (i + 1) * step_)}},
                          Tag("title", std::to_string(series[i]) + " from " + from));
  }
  return html;
}

Html Chart::Axis(int top) const {
  const bool is_short = kBars * step_ < kMinute;
  Html html;
  for (int tick = 0; tick <= kTicks; ++tick) {
    std::string time = FormatMicroseconds(first_ + tick * kBars / kTicks * step_);
    time = time.replace(10, 1, " ").substr(0, is_short ? 23 : 19);
    html += Label(tick * kBars * kBarWidth / kTicks, top + 10,
                  is_short && tick > 0 ? time.substr(11) : time,
                  tick == 0        ? "start"
                  : tick == kTicks ? "end"
                                   : "middle");
  }
  return html;
}

Html Chart::Svg() const {
  return Html::Element(
      "svg",
      {{"id", "chart"},
       {"viewBox",
        "0 0 " + std::to_string(kBars * kBarWidth) + " " + std::to_string(2 * kSeriesHeight + 16)},
       {"role", "img"},
       {"aria-label", "Events over time"}},
      Bars(refused_, "refused", "Denied or killed", 0) +
          Bars(others_, "others", "Other events", kSeriesHeight) + Axis(2 * kSeriesHeight));
}

}  // namespace cordon::audit
