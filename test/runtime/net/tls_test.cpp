#include "test/runtime/model/fixtures.hpp"

#include <cstdlib>

namespace whilst::test {
namespace {

void check_untrusted(client_rig& rig, std::string_view reason) {
    const auto failure = rig.failure_of(chat_reply("a"));
    CHECK(failure.details().kind == failure_kind::certificate);
    CHECK_MESSAGE(contains(failure.what(), reason), failure.what());
    CHECK(rig.server.requests.empty());
}

TEST_CASE("a name is sent in the handshake, and an address is not") {
    const auto identity = make_certificate("DNS:localhost,IP:127.0.0.1");
    for (const std::string host : {"localhost", "127.0.0.1"}) {
        client_rig rig(&identity);
        rig.options.base_url = rig.server.url(host);
        CHECK(rig.answer_to(chat_reply("a")) == "a");
        CHECK(rig.server.requests.at(0).server_name == (host == "localhost" ? host : ""));
    }
}

TEST_CASE("a certificate for another host is sent nothing") {
    const auto identity = make_certificate("DNS:other.test,DNS:127.0.0.1,IP:127.0.0.2");
    for (const std::string host : {"localhost", "127.0.0.1"}) {
        client_rig rig(&identity);
        rig.options.base_url = rig.server.url(host);
        check_untrusted(rig, "mismatch");
    }
}

TEST_CASE("an expired certificate is sent nothing") {
    const auto identity = make_certificate("IP:127.0.0.1", -1);
    client_rig rig(&identity);
    check_untrusted(rig, "expired");
}

TEST_CASE("a certificate that nobody vouches for is sent nothing") {
    const auto identity = make_certificate("IP:127.0.0.1");
    client_rig rig(&identity);
    SUBCASE("in the system's store") {
        rig.options.ca_file.clear();
        check_untrusted(rig, "not trusted");
    }
    SUBCASE("in the given file") {
        rig.files.write("trusted.pem", make_certificate("IP:127.0.0.1").pem);
        check_untrusted(rig, "not trusted");
    }
    SUBCASE("in a file that holds none") {
        rig.files.write("trusted.pem", "hello");
        check_untrusted(rig, "trusted.pem");
    }
}

TEST_CASE("the system's bundle vouches for a chain, and the host is still checked") {
    const auto identity = make_certificate("DNS:localhost");
    client_rig rig(&identity);
    const char* usual = std::getenv("SSL_CERT_FILE");
    const std::string restored = usual == nullptr ? "" : usual;
    ::setenv("SSL_CERT_FILE", std::exchange(rig.options.ca_file, "").c_str(), 1);

    check_untrusted(rig, "mismatch");
    rig.client.reset();
    rig.options.base_url = rig.server.url("localhost");
    CHECK(rig.answer_to(chat_reply("a")) == "a");

    ::unsetenv("SSL_CERT_FILE");
    if (!restored.empty()) ::setenv("SSL_CERT_FILE", restored.c_str(), 1);
}

}  // namespace
}  // namespace whilst::test
