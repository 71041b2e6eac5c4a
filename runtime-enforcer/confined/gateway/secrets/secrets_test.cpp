// The parts of handling secrets that need no socket.
#include <random>

#include <llvm/ADT/StringExtras.h>

#include "audit/journal/base64.h"
#include "runtime-enforcer/confined/gateway/secrets/byte_range.h"
#include "runtime-enforcer/confined/gateway/secrets/decompressor.h"
#include "runtime-enforcer/confined/gateway/secrets/sigv4.h"
#include "runtime-enforcer/confined/gateway/secrets/spellings.h"
#include "runtime-enforcer/confined/gateway/secrets/stand_in.h"
#include "runtime-enforcer/confined/gateway/secrets/websocket_mask.h"
#include "runtime-enforcer/confined/gateway/testing/fuzz_secrets.h"
#include "support/testing/catch.h"

namespace cordon::enforcer {
namespace {

using namespace std::string_literals;
using testing::Has;

ValueFinder Finding(const std::string& value) {
  ValueFinder values;
  REQUIRE(values.Add(value));
  return values;
}

std::string MaskedInPieces(const ValueFinder& values, std::string_view text, size_t piece) {
  Mask mask(values);
  std::string out;
  for (size_t at = 0; at < text.size(); at += piece) out += mask.Feed(text.substr(at, piece));
  return out.append(mask.FeedLast());
}

std::string Utf16(std::string_view text) {
  std::string wide;
  for (const char c : text) wide += {c, '\0'};
  return wide;
}

TEST_CASE("mutations of the seeds break no parser of secrets") {
  const std::vector<std::string> seeds = testing::SecretSeeds();
  std::mt19937 random(1);  // A fixed seed, so that a failure repeats.
  size_t ranges = 0;
  for (int round = 0; round < 1500; ++round) {
    std::string bytes = seeds[random() % seeds.size()];
    for (auto edits = random() % 4; edits > 0 && !bytes.empty(); --edits) {
      const std::string& donor = seeds[random() % seeds.size()];
      bytes.replace(random() % bytes.size(), random() % 3, donor, random() % donor.size(),
                    random() % 4);
    }
    testing::FuzzSecretParsers(bytes);
    ranges += ByteRange::Parse(bytes.substr(0, bytes.find('\n'))) ? 1 : 0;
  }
  CHECK(ranges > 50);
}

TEST_CASE("each form of a value is masked wherever the reply is cut") {
  const std::string value = "made/up+to=ken~~~";
  const ValueFinder values = Finding(value);
  for (const std::string& form :
       {value, R"(made\/up\u002Bto\u003dken~~~)"s, R"(made\\\/up+to=ken~~~)"s, PercentEncode(value),
        PercentEncode(PercentEncode(value)), "%6d%61de/up+to=ken%7E~%7e"s,
        "made&#x2F;up&#43;to&equals;ken~~~"s, "made&amp;#47;up+to=ken~~~"s}) {
    const std::string stars(form.size(), '*');
    for (size_t piece = 1; piece < 40; ++piece) {
      CAPTURE(form, piece);
      REQUIRE(MaskedInPieces(values, "made " + form + form + ", made/up", piece) ==
              "made " + stars + stars + ", made/up");
      REQUIRE(MaskedInPieces(values, Utf16("<" + form + ">"), piece) == Utf16("<" + stars + ">"));
    }
  }
  const std::string stars(value.size(), '*');
  for (size_t piece = 1; piece < 40; ++piece) {
    CHECK(MaskedInPieces(values, llvm::toHex("<" + value + ">"), piece) ==
          "3C" + llvm::toHex(stars, true) + "3E");
    for (size_t offset = 40; offset < 58; ++offset) {
      std::string text = audit::Base64(std::string(offset, '.') + value + "..");
      text.insert(76, "\r\n");
      std::string out = MaskedInPieces(values, text, piece);
      REQUIRE(out.substr(76, 2) == "\r\n");
      REQUIRE_THAT(audit::DecodeBase64(out.erase(76, 2)).value(), Has(stars.substr(2)));
    }
  }
}

TEST_CASE("values with quotes, spaces and other alphabets are found") {
  const ValueFinder values = Finding("a \"b\" \\c%41 \xc3\xa9<");
  for (const std::string& form :
       {R"(a \"b\" \\c%41 \u00e9\u003c)"s, "a+%22b%22+%5Cc%2541+%C3%A9%3C"s,
        "a &quot;b&quot; \\c%41 &#233;&lt;"s, Utf16("a \"b\" \\c%41 \xe9<")}) {
    CAPTURE(form);
    CHECK(MaskedInPieces(values, form, 1).find_first_not_of("*\0"s) == std::string::npos);
  }
  CHECK(Finding("made>>>up???token").Find("bWFkZT4-PnVwPz8_dG9rZW4"));
}

TEST_CASE("the quick search finds every spelling, and only whole values") {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    std::string value(8 + random() % 60, ' ');
    for (char& c : value) c = static_cast<char>(' ' + random() % 95);
    const ValueFinder values = Finding(value);
    std::string text(random() % 100, '\xff');
    const size_t begin = text.size();
    for (const char c : value) {
      const std::vector<std::string>& escapes = EscapesOf(c);
      text += random() % 3 == 0 ? escapes[random() % escapes.size()] : std::string(1, c);
    }
    CAPTURE(value, text);
    REQUIRE(values.Find(text).value().begin == begin);
    REQUIRE_FALSE(values.Find(value.substr(1) + "\xff" + value.substr(0, value.size() - 1)));
  }
}

TEST_CASE("a value that begins like another is masked to its end") {
  ValueFinder values = Finding("made-up-1");
  values.Add("made-up-12345", 1);
  CHECK(MaskedInPieces(values, "made-up-12345 made-up-1", 9) == "************* *********");
  values.Remove(1);
  CHECK(Masked(values, "made-up-12345") == "*********2345");
}

TEST_CASE("a stream is prompt, and where it is cut tells nothing about a guess") {
  const auto passed = [](const std::string& value, const std::string& piece) {
    const ValueFinder values = Finding(value);
    return Mask(values).Feed(piece).size();
  };
  for (const std::string value : {"made-up-token", "made:up@word!", "made up: a phrase"}) {
    for (size_t size = 1; size < value.size(); ++size) {
      const std::string right = "\n" + value.substr(0, size);
      REQUIRE(passed(value, right) == 1);
      REQUIRE(passed(value, right.substr(0, size) + "x") == 1);
    }
    for (const std::string& whole :
         {"data: made\n\n"s, "line\r\n"s, std::string(64, 'a') + "\n", std::string(9, '\0')})
      CHECK(passed(value, whole) == whole.size());
    CHECK(passed(value, std::string(1000, 'a')) == 1000 - 256);
  }
  for (const std::string whole : {R"({"a":1})", "go();", "a word "}) {
    for (const char* const value : {"made-up-token", "made:up@word!"})
      CHECK(passed(value, whole) == whole.size());
  }
}

TEST_CASE("a WebSocket message that is one frame stays one, and is not held back") {
  const ValueFinder values = Finding("made-up-token");
  WebSocketMask mask(values);
  const std::string padding(70'000, 'x');
  const std::string header = WebSocketHeader(0x82, padding.size() + 13);
  const std::string first = mask.Feed(header + padding + "made-").value();
  CHECK(first + mask.Feed("up-token\x81\0"s).value() == header + padding + "*************\x81\0"s);
  for (const std::string& refused :
       {"\xc1\1a"s, "\x81\x81keysa"s, "\x80\1a"s, "\x01\1a\x81\1b"s, "\x09\1a"s})
    CHECK_FALSE(WebSocketMask(values).Feed(refused));
}

TEST_CASE("a range is passed on only with a margin around it") {
  const auto narrow = [](const char* asked, const char* got) {
    const auto part = Narrow(ByteRange::Parse(asked).value(), ContentRange::Parse(got).value(), 10);
    return part ? part->ToString() : "none";
  };
  CHECK(narrow("bytes=50-59", "bytes 40-69/100") == "bytes 50-59/100");
  CHECK(narrow("bytes=50-", "bytes 40-69/100") == "bytes 50-59/100");
  CHECK(narrow("bytes=-500", "bytes 0-99/100") == "bytes 0-99/100");
  CHECK(narrow("bytes=50-59", "bytes 40-64/*") == "bytes 50-59/*");
  CHECK(narrow("bytes=50-59", "bytes 45-69/100") == "none");
  CHECK(narrow("bytes=50-59", "bytes 40-55/100") == "none");
  for (const char* const text :
       {"bytes=-", "bytes=5-4", "bytes=1-2,4-5", "bytes= 1-2", "bytes=0x1-2"})
    CHECK_FALSE(ByteRange::Parse(text));
}

TEST_CASE("compressed data that is cut short or too large is refused") {
  const std::string abc = "\x4b\x4c\x4a\x06\0"s;
  CHECK(Decompressor::For("Deflate")->Whole(abc, 3) == "abc");
  CHECK_FALSE(Decompressor::For("deflate")->Whole(abc, 2));
  CHECK_FALSE(Decompressor::For("deflate")->Whole(abc.substr(0, 3), 3));
  CHECK_FALSE(Decompressor::For("gzip")->Whole(abc, 3));
}

TEST_CASE("the chunks and the trailer of a body are signed in a chain") {
  const AwsClaim claim{.scope = "20270101/r/s3/aws4_request", .time = "20270101T000000Z"};
  const auto body = [](const std::string& one, const std::string& last,
                       const std::string& trailer) {
    return "3;chunk-signature=" + one + "\r\na\r\n\r\n0;chunk-signature=" + last +
           "\r\nx-amz-checksum-crc32:AAAA\r\nx-amz-trailer-signature:" + trailer + "\r\n\r\n";
  };
  AwsSigner expected(claim, {"made-up"});
  const std::string one = expected.SignChunk("a\r\n");
  const std::string last = expected.SignChunk("");
  const std::string zeros(64, '0');
  AwsSigner signer(claim, {"made-up"});
  SignedChunks chunks;
  std::string out;
  for (const char c : body(zeros, zeros, zeros)) out += chunks.Feed({&c, 1}, signer).value();
  CHECK(out == body(one, last, expected.SignTrailer("x-amz-checksum-crc32:AAAA\n")));
  CHECK(chunks.complete());
  CHECK_FALSE(SignedChunks().Feed("1000001;chunk-signature=" + zeros + "\r\n", signer));
}

TEST_CASE("a stand-in takes only its family from the secret") {
  for (const auto& [prefix, pattern] : {std::pair{"sk-ant-api03-", "sk-ant-api03-\\w{93}AA"},
                                        {"github_pat_", "github_pat_\\w{22}_\\w{59}"},
                                        {"xoxb-", "xoxb-\\d+-\\d+-\\w{24}"},
                                        {"eyJa.b.", "eyJ[\\w-]+\\.eyJ[\\w-]+\\.\\w{43}"},
                                        {"", "[0-9a-f]{32}"},
                                        {"my_own_", "cordon_stand_in_\\w+"}}) {
    const std::string stand_in = MakeStandIn("seed", "KEY", prefix + std::string(32, 'a'));
    CHECK_THAT(stand_in, Catch::Matches(pattern));
    CHECK(stand_in == MakeStandIn("seed", "KEY", prefix + std::string(32, 'b')));
    CHECK(stand_in != MakeStandIn("seed", "OTHER", prefix + std::string(32, 'a')));
  }
  CHECK(MakeStandIn("seed", "KEY", "sk-8board").starts_with("cordon_stand_in_"));
}

}  // namespace
}  // namespace cordon::enforcer
