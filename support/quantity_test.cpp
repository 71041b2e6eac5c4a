#include "support/quantity.h"

#include "support/testing/catch.h"

namespace cordon {
namespace {

using namespace std::chrono_literals;

TEST_CASE("durations add up their terms") {
  CHECK(ParseDuration("250ms") == 250ms);
  CHECK(ParseDuration("1h30m") == 90min);
  CHECK(ParseDuration("1.5h") == 90min);
  CHECK(ParseDuration("0.1s") == 100ms);
  CHECK(ParseDuration("1 week 2 days") == 9 * 24h);
  CHECK(ParseDuration("99999999999999999999999w9999999999999999999d") ==
        std::chrono::milliseconds(kMaxQuantity + 1));
  for (const char* const text : {"", "5", "h", "-1s", "1h30", "1.h", ".5h", "2y", "1H", " 1s"}) {
    CAPTURE(text);
    CHECK_FALSE(ParseDuration(text).has_value());
  }
}

TEST_CASE("sizes are decimal or binary, and need a unit") {
  CHECK(ParseSize("1kB") == 1000U);
  CHECK(ParseSize("1.5MiB") == 1'572'864U);
  CHECK(ParseSize("0B") == 0U);
  CHECK(ParseSize("1025TiB") == kMaxQuantity + 1);
  for (const char* const text : {"", "512", "1G", "1GiB1MiB", "1gb"}) {
    CAPTURE(text);
    CHECK_FALSE(ParseSize(text).has_value());
  }
  CHECK(ParseThousandths("0.25") == 250U);
  CHECK_FALSE(ParseThousandths("2x").has_value());
}

TEST_CASE("what is written is read back as the same amount") {
  CHECK(DurationText(90min) == "1h30m");
  CHECK(DurationText(30 * 24h + 1ms) == "30d1ms");
  CHECK(SizeText(2'000'000'000) == "2GB");
  CHECK(SizeText(3 << 20) == "3MiB");
  for (uint64_t amount = 0; amount < kMaxQuantity; amount = amount * 3 + amount % 7 + 1) {
    for (const uint64_t each : {amount, amount / 1000 * 1000, amount >> 20 << 20}) {
      CAPTURE(each);
      CHECK(ParseSize(SizeText(each)) == each);
      const std::chrono::milliseconds time(each);
      CHECK(ParseDuration(DurationText(time)) == time);
    }
  }
}

}  // namespace
}  // namespace cordon
