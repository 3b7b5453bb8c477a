#include "runtime/net/endpoint.hpp"
#include "test/runtime/model/fixtures.hpp"

namespace whilst::test {
namespace {

TEST_CASE("a base URL is taken apart") {
    const auto target = [](const char* url) { return parse_endpoint(url).target("/chat/completions"); };
    CHECK(target("https://a.test") == "/chat/completions");
    CHECK(target("https://a.test/v1//") == "/v1/chat/completions");
    CHECK(target("https://a.test/v1/chat/completions") == "/v1/chat/completions");
    CHECK(target("https://a.test/a%20b?version=2#part") == "/a%20b/chat/completions?version=2");
    CHECK(parse_endpoint("HTTPS://A.test").port == 443);
    CHECK(parse_endpoint("http://[::1]:8080").authority == "[::1]:8080");
    CHECK(parse_endpoint("http://10.0.0.1.a.test:8080/v1").authority == "10.0.0.1.a.test:8080");
    CHECK(origin_of("http://10.0.0.1.a.test").host == "10.0.0.1.a.test");
    CHECK(origin_of("http://[::1]:8080").host == "::1");
    CHECK(origin_of("https://API.a.test:1/v1").host == "api.a.test");
}

TEST_CASE("only real loopback hosts count as loopback") {
    for (const std::string host : {"127.0.0.1", "127.9.9.9", "[::1]", "LocalHost", "llm.localhost"}) {
        CHECK_MESSAGE(origin_of("http://" + host + ":1").is_loopback, host);
    }
    for (const std::string host : {"127.0.0.1.a.test", "localhost.a.test", "notlocalhost", "192.0.2.1"}) {
        CHECK_FALSE_MESSAGE(origin_of("http://" + host).is_loopback, host);
    }
}

TEST_CASE("an option that cannot be used is refused by name, without being quoted") {
    loop events;
    const auto refusal = [&](const http_model_options& options) {
        const auto failure = error_from([&] { make_http_model(events.executor(), options); });
        CHECK(failure.code() == "invalid_configuration");
        CHECK_FALSE(contains(failure.what(), "secret"));
        return std::string(failure.what());
    };
    for (const std::string url :
         {"", "secret", "a.test:80/v1", "ftp://a.test", "http://", "http://a.test:0", "http://a.test:80000",
          "http://a.test:80v1", "http://127.0.0.1:80v1", "http://a.test/\r\nsecret: 1", "http://me:secret@a.test",
          "http://a.test%00.localhost"}) {
        CAPTURE(url);
        CHECK(contains(refusal({.base_url = url, .model = "m"}), "base URL"));
    }
    for (const std::string key : {"secret\r\nx: y", "secret\n", "secret\u200B"}) {
        CHECK(contains(refusal({.base_url = "http://a.test", .api_key = key, .model = "m"}), "API key"));
    }
    CHECK(contains(refusal({.base_url = "http://a.test"}), "model"));
    const scratch files;
    CHECK(contains(refusal({.base_url = "https://a.test", .model = "m", .ca_file = files.path() / "absent.pem"}),
                   "absent.pem"));
}

}  // namespace
}  // namespace whilst::test
