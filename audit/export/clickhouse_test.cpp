// cli/audit_ship_test.cpp uses a real ClickHouse. Here a server on loopback gives the answers that
// a real one would not.
#include "audit/export/clickhouse.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <cstdlib>

#include "support/child_process.h"
#include "support/files.h"
#include "support/testing/catch.h"

namespace cordon::audit {
namespace {

using namespace std::string_literals;
using namespace cordon::testing;
using Rows = std::vector<ClickHouse::Row>;

// The result of a query for two columns, if the server gives this answer.
llvm::Expected<Rows> SelectFrom(const std::string& body, const std::string& status = "200 OK") {
  const UniqueFd listener(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  auto* const any = reinterpret_cast<sockaddr*>(&address);
  REQUIRE((::bind(listener.get(), any, size) == 0 && ::listen(listener.get(), 1) == 0 &&
           ::getsockname(listener.get(), any, &size) == 0));
  const ChildProcess server = Must(ChildProcess::Fork([&] {
    const int client = ::accept(listener.get(), nullptr, nullptr);
    std::string request;
    for (char byte = 0; !request.ends_with("FORMAT TabSeparated"); request += byte) {
      if (::read(client, &byte, 1) != 1) return 1;
    }
    const std::string head =
        "HTTP/1.1 " + status + "\r\nContent-Length: " + std::to_string(body.size());
    return llvm::errorToBool(WriteAll(client, head + "\r\n\r\n" + body, "the client")) ? 1 : 0;
  }));
  ::setenv("no_proxy", "*", 1);
  const std::string url = "http://127.0.0.1:" + std::to_string(ntohs(address.sin_port));
  return Must(ClickHouse::FromUrl(url)).SelectAll("SELECT a, b", 2);
}

TEST_CASE("ClickHouse's rows are unescaped, even if they come in pieces") {
  const std::string wide(300'000, 'x');
  CHECK(Must(SelectFrom("a\\tb\\n\t\\0\\\\\\'\n\t" + wide + "\n")) ==
        Rows{{"a\tb\n", "\0\\'"s}, {"", wide}});
  CHECK(Must(SelectFrom("")).empty());
}

TEST_CASE("an answer that is cut short, has another shape or is a failure gives no rows") {
  CHECK_THAT(ErrorText(SelectFrom("a\tb\nc\td")), Has("its answer ends within a row"));
  CHECK_THAT(ErrorText(SelectFrom("<html>\n")), Has("not the table that was asked for"));
  CHECK_THAT(ErrorText(SelectFrom("a\tb\n", "500 Failed")),
             Has("ClickHouse at http://127.0.0.1:") && Has("500"));
}

TEST_CASE("no value or database name can become a part of ClickHouse's SQL") {
  CHECK(ClickHouseList({"a b", "') OR 1\\\n\xff"}) == R"(('a b', '\x27) OR 1\x5C\x0A\xFF'))");
  CHECK(Must(ClickHouse::FromUrl("https://u@[::1]:9/")).RunsTable() == "cordon.runs_v1");
  CHECK(Must(ClickHouse::FromUrl("http://h/my_db")).EventsTable() == "my_db.events_v1");
  for (const char* const url :
       {"http://h/a;b", "http://h/a?query=x", "http://h/a\n", "ftp://h", "http://u:pw@h"})
    CHECK_THAT(ErrorText(ClickHouse::FromUrl(url)), Has("a ClickHouse URL is") && !Has("pw@"));
}

}  // namespace
}  // namespace cordon::audit
