#include "support/packing.h"

#include "support/testing/catch.h"

namespace cordon {
namespace {

enum class Family : uint8_t { kIpv4, kIpv6 };
enum class Width { k16 = 16, k64 = 64 };

struct Nothing {};
struct Tree {
  std::vector<Tree> children;
};
struct Sample {
  bool flag = false;
  Family family = Family::kIpv4;
  std::string text;
  std::array<uint16_t, 2> ports{};
  std::vector<std::string> words;
  std::map<std::string, int64_t> counts;
  std::optional<std::chrono::milliseconds> limit;
  std::shared_ptr<const Width> width;
  std::variant<Nothing, std::string> choice;
};

template <typename T>
bool Reads(const std::string& bytes) {
  T value{};  // NOLINT(bugprone-invalid-enum-default-initialization): it is overwritten.
  return Unpack(bytes, value);
}

TEST_CASE("a packed value reads back, and nothing shorter or longer does") {
  const std::string bytes = Pack(Sample{.flag = true,
                                        .family = Family::kIpv6,
                                        .text = std::string("a\0b", 3),
                                        .ports = {80, 443},
                                        .words = {"x", ""},
                                        .counts = {{"k", -1}},
                                        .limit = std::chrono::seconds(2),
                                        .width = std::make_shared<Width>(Width::k64),
                                        .choice = "chosen"});
  Sample copy;
  REQUIRE(Unpack(bytes, copy));
  CHECK(Pack(copy) == bytes);
  CHECK((copy.text.size() == 3 && copy.ports[1] == 443 && copy.counts.at("k") == -1));
  CHECK((*copy.width == Width::k64 && std::get<std::string>(copy.choice) == "chosen"));
  for (size_t size = 0; size < bytes.size(); ++size)
    CHECK_FALSE(Reads<Sample>(bytes.substr(0, size)));
  CHECK_FALSE(Reads<Sample>(bytes + '\0'));
}

TEST_CASE("unpacking refuses a bool, enumerator, alternative or key that cannot be") {
  for (int number = 0; number < 256; ++number) {
    CAPTURE(number);
    const std::string byte = Pack(static_cast<uint8_t>(number));
    CHECK(Reads<bool>(byte) == (number < 2));
    CHECK(Reads<Family>(byte) == (number < 2));
    CHECK(Reads<std::optional<Nothing>>(byte) == (number < 2));
    CHECK(Reads<std::variant<Nothing, Sample>>(byte) == (number == 0));
    CHECK(Reads<Width>(Pack(number)) == (number == 16 || number == 64));
  }
  CHECK_FALSE(Reads<Width>(Pack(-1)));
  CHECK(Reads<std::map<int, bool>>(Pack(2, 7, true, 8, false)));
  CHECK_FALSE(Reads<std::map<int, bool>>(Pack(2, 7, true, 7, false)));
}

TEST_CASE("unpacking takes neither memory nor stack on the sender's word") {
  const std::string bytes = Pack(UINT32_MAX) + std::string(4096, '\xff');
  std::vector<Sample> samples;
  CHECK_FALSE(Unpack(bytes, samples));
  CHECK(samples.capacity() * sizeof(Sample) <= bytes.size());
  CHECK_FALSE(Reads<std::string>(bytes));

  const auto nested = [](int depth) {
    std::string tree;
    for (int level = 0; level < depth; ++level) tree += Pack(1);
    return tree + Pack(0);
  };
  CHECK(Reads<Tree>(nested(1000)));
  CHECK_FALSE(Reads<Tree>(nested(1'000'000)));
}

}  // namespace
}  // namespace cordon
