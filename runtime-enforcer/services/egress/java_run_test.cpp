#include "runtime-enforcer/testing/network/world.h"

namespace cordon::testing {
namespace {

TEST_CASE("Java trusts the run's authority with no set-up, and sees a public address") {
  if (::access("/usr/bin/javac", X_OK) != 0) CORDON_SKIP("it needs a JDK in /usr/bin");
  World world;
  if (world.site.is_root()) return;  // Java is slow, so run it for only one user.
  world.site.Write("shared/Get.java",
                   R"(class Get { public static void main(String[] words) throws Exception {
    java.net.URI.create("https://api.example.com/a").toURL().openStream().transferTo(System.out);
    System.out.println(java.net.InetAddress.getByName("api.example.com").isSiteLocalAddress() + " " + System.getProperty("own"));
  } })");
  const std::string rule = R"(allow "api.example.com" { GET "/a" })";
  world.Network(rule);
  CHECK(world.site.Shell("java /shared/Get.java").out == "GET api.example.com /a\nfalse null\n");
  world.site.options.env["JAVA_TOOL_OPTIONS"] = "-Down=1";
  for (const char* const env : {"pass JAVA_TOOL_OPTIONS", "set JAVA_TOOL_OPTIONS = \"-Down=1\""}) {
    world.Network(rule, "env { " + std::string(env) + " }");
    CHECK(world.site.Shell("echo $JAVA_TOOL_OPTIONS").out ==
          "-Down=1 -Djavax.net.ssl.trustStore=/dev/cordon/ca.jks\n");
  }
}

}  // namespace
}  // namespace cordon::testing
