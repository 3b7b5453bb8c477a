#include "test/runtime/model/fixtures.hpp"

namespace whilst::test {
namespace {

TEST_CASE_FIXTURE(client_rig, "extra headers are sent in place of ours, and masked in errors") {
    options.extra_headers = {{"X-Title", " mine "}, {"Authorization", "Token gateway-0123456789"}};
    CHECK(contains(failure_of(http_reply(401, "who is gateway-0123456789?")).what(), "who is [masked]?"));
    CHECK(server.requests.at(0).headers.at("x-title") == "mine");
    CHECK(server.requests.at(0).headers.at("authorization") == "Token gateway-0123456789");
}

TEST_CASE_FIXTURE(client_rig, "an extra header cannot add a line or change the framing") {
    const std::vector<std::map<std::string, std::string>> refused{{{"x", "secret\r\ny: z"}},
                                                                  {{"x: secret", ""}},
                                                                  {{"", "secret"}},
                                                                  {{"Content-Length", "0"}},
                                                                  {{"HOST", "secret"}},
                                                                  {{"Transfer-Encoding", "chunked"}},
                                                                  {{"X", "secret"}, {"x", "b"}},
                                                                  {{"x", std::string(70'000, 'a')}}};
    for (const auto& headers : refused) {
        options.extra_headers = headers;
        const auto failure = error_from([&] { make_http_model(events.executor(), options); });
        CHECK(failure.code() == "invalid_configuration");
        CHECK_FALSE(contains(failure.what(), "secret"));
    }
}

}  // namespace
}  // namespace whilst::test
