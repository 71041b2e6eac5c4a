// Stand-ins, and the places where a secret goes into a request.
#include "runtime-enforcer/confined/gateway/testing/echo_world.h"

namespace cordon::testing {
namespace {

TEST_CASE("a stand-in has its secret's shape, and is the same in each run of a store") {
  EchoWorld world(R"(secret TOKEN for "api.example.com:8443"; secret OTHER for "api.example.com")");
  const auto stand_ins = [&](char filler) {
    const std::string token = "ghp_" + std::string(36, filler);
    world.site.options.env["TOKEN"] = world.site.options.env["OTHER"] = token;
    world.Accept(token);
    return world.Get("get /check; echo $TOKEN $OTHER").out;
  };
  const std::string first = stand_ins('a');
  CHECK_THAT(first, Catch::Matches("yes\n(ghp_\\w{36}) (?!\\1)ghp_\\w{36}\n") && !Has("aaaaaa"));
  CHECK(stand_ins('b') == first);
  CHECK(world.site.Cordon({"audit", "verify"}).status == 0);
  world.site.options.env["CORDON_HOME"] = world.site / "another-store";
  CHECK(stand_ins('a') != first);
}

TEST_CASE("a secret goes into its query parameter, and follows a redirect") {
  const EchoWorld world(R"(secret TOKEN for "api.example.com:8443" query "key")");
  const ProcessResult run =
      world.Get(R"(curl -s "$u/check?a=%41+b&key=$TOKEN&c" "$u/form/plain?key=$TOKEN"
    curl -sL "$u/moved?key=$TOKEN"; curl -s "https://other.example.com:8443/check?key=$TOKEN")");
  CHECK(run.out == "yes\n<***************************>yes\nno\n");
  CHECK(world.Events("http", {"path", "secret"}) ==
        Words{"/check TOKEN", "/form/plain TOKEN", "/moved TOKEN", "/check TOKEN"});
  CHECK(run.err.empty());
}

TEST_CASE("a stand-in that is sent elsewhere is reported, and the advice works") {
  const std::string secret = R"(secret TOKEN for "api.example.com:8443", "api.example.com:80")";
  const EchoWorld world(secret);
  const std::string script = R"(curl -s -H "X-Api-Key: $TOKEN" $u/check "$u/check?key=$TOKEN")";
  const ProcessResult run = world.Get(script + R"(
    { head -c 99990 /dev/zero; echo $TOKEN; } | curl -s --data-binary @- $u/check
    curl -so /dev/null -u me:$TOKEN http://api.example.com/ -o /dev/null http://other.example.com/)");
  CHECK_THAT(world.Seen(), !Has(kEchoedToken));
  const std::string header = R"(secret TOKEN for "api.example.com:8443" header "X-Api-Key")";
  const std::string query = R"(secret TOKEN for "api.example.com:8443" query "key")";
  CHECK_THAT(run.err, Has(header) && Has(query) && Has("the secret is not for that host"));
  CHECK(world.site.Events({"finding", "target", "place"}, "secret") ==
        Words{"misplaced api.example.com:8443 the header X-Api-Key",
              "misplaced api.example.com:8443 the query parameter key",
              "misplaced api.example.com:8443 the header X-Api-Key",
              "misplaced api.example.com:8443 the body",
              "misplaced api.example.com:80 the header Authorization, without TLS",
              "other-host other.example.com:80 the header Authorization"});

  world.Network("allow \"*.example.com:8443\"\n" + secret + "\n" + header + "\n" + query);
  const ProcessResult advised = world.Get(script);
  CHECK(advised.out == "yes\nyes\n");
  CHECK(advised.err.empty());
}

constexpr const char* kAwsRule = R"(secret AWS_SECRET_ACCESS_KEY for "api.example.com:8443" sigv4)";

constexpr const char* kBotocore = R"(
import base64, hashlib, io, os, urllib.request, botocore.auth, botocore.awsrequest, botocore.config, botocore.session
session = botocore.session.get_session()
def client(service, host="api", **s3):
    config = botocore.config.Config(signature_version="s3v4" if service == "s3" else "v4", s3={"addressing_style": "path", **s3})
    return session.create_client(service, "us-east-1", endpoint_url=f"https://{host}.example.com:8443", config=config)
data, where = os.urandom(300_000), {"Bucket": "b", "Key": "a b/ü+~(c)//d"}
s3 = client("s3")
def stored(**more):
    return s3.get_object(**where, **more)["Body"].read()
for each, more in [(s3, {"Metadata": {"a": "b  c"}}), (client("s3", payload_signing_enabled=True), {}), (s3, {"ChecksumAlgorithm": "CRC32"})]:
    data = data[::-1]
    each.put_object(Body=io.BytesIO(data), **where, **more)
    print(stored() == data, end=" ")
upload = {"UploadId": s3.create_multipart_upload(**where)["UploadId"], **where}
for number in 1, 2:
    s3.upload_part(PartNumber=number, Body=data, **upload)
s3.complete_multipart_upload(**upload)
print(stored(Range="bytes=299990-300009") == data[-10:] + data[:10], end=" ")
print(urllib.request.urlopen(s3.generate_presigned_url("get_object", where)).read() == data * 2, end=" ")

# Signed chunks, as the SDK for Java sends them. The gateway replaces the signatures unread.
body = b"".join(b"%x;chunk-signature=%s\r\n%s\r\n" % (len(part), b"0" * 64, part) for part in [data, b"end", b""])
request = botocore.awsrequest.AWSRequest("PUT", "https://api.example.com:8443/b/c", {"X-Amz-Content-SHA256": "STREAMING-AWS4-HMAC-SHA256-PAYLOAD"})
botocore.auth.SigV4Auth(session.get_credentials(), "s3", "us-east-1").add_auth(request)
urllib.request.urlopen(urllib.request.Request(request.url, body, dict(request.headers), method="PUT"))
print(s3.get_object(Bucket="b", Key="c")["Body"].read() == data + b"end", end=" ")

print(client("lambda").invoke(FunctionName="arn:aws:lambda:x", Qualifier="a b", Payload=data)["StatusCode"], end=" ")
try:
    client("s3", "other").get_object(**where)
except botocore.exceptions.ClientError as error:
    print(error.response["Error"]["Code"], "made/up" in str(os.environ)))";

TEST_CASE("botocore's requests are signed with the real AWS key") {
  if (Run({"/usr/bin/python3", "-c", "import botocore"}).status != 0)
    CORDON_SKIP("it needs python3-botocore");
  EchoWorld world(kAwsRule);
  Words flags;
  // One user has a long-term key in variables, and the other a session from a command.
  if (world.site.is_root()) {
    world.site.options.env["AWS_ACCESS_KEY_ID"] = "AKIAMADEUPKEY0000001";
    world.site.options.env["AWS_SECRET_ACCESS_KEY"] = "made/up+secret/key/number/one/0123456789";
  } else {
    const std::string file =
        world.site.Write("aws.json", R"({"Version": 1, "AccessKeyId": "ASIAMADEUPKEY0000002",
      "SecretAccessKey": "made/up+secret/key/number/two/0123456789", "SessionToken": "made/up+session=="})");
    flags = {"--secret", "AWS_SECRET_ACCESS_KEY=command:cat " + file};
  }
  const ProcessResult run = world.site.Run({"/usr/bin/python3", "-c", kBotocore}, flags);
  CHECK(run.out == "True True True True True True 200 SignatureDoesNotMatch False\n");
  CHECK(run.err.empty());

  // Under an HTTP block, an object must not be stored under another name.
  world.Network(R"(allow "api.example.com:8443" { PUT "/b/**" }; )" + std::string(kAwsRule));
  const ProcessResult ruled = world.site.Run({"/usr/bin/python3", "-c", R"(import botocore.session
s3 = botocore.session.get_session().create_client("s3", "us-east-1", endpoint_url="https://api.example.com:8443")
for key in "a b/ü+~(c)=,@:$&'*!/d", "a//d":
    print(s3.put_object(Bucket="b", Key=key, Body=b"x")["ETag"]))"},
                                             flags);
  CHECK(ruled.out == "\"1\"\n");
  CHECK_THAT(ruled.err, Has("not for the normalised path"));
}

}  // namespace
}  // namespace cordon::testing
