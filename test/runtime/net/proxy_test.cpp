#include "runtime/net/proxy.hpp"

#include "test/runtime/model/fixtures.hpp"

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>

#include <array>

namespace whilst::test {
namespace {

/// Answers one CONNECT, and then relays to the rig's server, whatever it was asked for.
struct tunnel_rig {
    using socket = asio::ip::tcp::socket;

    tunnel_rig() {
        rig.options.proxy_url = "http://me:p%40ss@127.0.0.1:" + std::to_string(acceptor.local_endpoint().port());
    }
    tunnel_rig(const tunnel_rig&) = delete;
    tunnel_rig& operator=(const tunnel_rig&) = delete;
    ~tunnel_rig() {
        tasks.cancel();
        rig.events.until([this] { return tasks.size() == 0; });
    }

    awaitable<void> relay(socket& from, socket& to) {
        std::array<char, 4096> piece{};
        while (true) {
            const auto size = co_await from.async_read_some(asio::buffer(piece), asio::use_awaitable);
            seen.append(piece.data(), size);
            co_await asio::async_write(to, asio::buffer(piece, size), asio::use_awaitable);
        }
    }

    awaitable<void> serve(std::string answer) {
        auto near = co_await acceptor.async_accept(asio::use_awaitable);
        for (char byte = 0; !seen.ends_with("\r\n\r\n"); seen += byte) {
            co_await near.async_read_some(asio::buffer(&byte, 1), asio::use_awaitable);
        }
        socket far(near.get_executor());
        far.connect({asio::ip::address_v4::loopback(), rig.server.port()});
        asio::write(near, asio::buffer(answer));
        co_await first_of(relay(near, far), relay(far, near));
    }

    certificate identity = make_certificate("DNS:model.localhost,IP:127.0.0.1");
    client_rig rig{&identity};
    asio::ip::tcp::acceptor acceptor{rig.events.executor(), {asio::ip::address_v4::loopback(), 0}};
    task_group tasks{rig.events.executor()};
    std::string seen;
};

TEST_CASE_FIXTURE(tunnel_rig, "a proxy carries requests without seeing the key") {
    rig.options.base_url = "https://model.localhost/v1";
    tasks.spawn(serve("HTTP/1.1 200 Connection established\r\n\r\n"));
    CHECK(rig.answer_to(chat_reply("a")) == "a");
    CHECK(rig.answer_to(chat_reply("b")) == "b");
    CHECK(seen.starts_with("CONNECT model.localhost:443 HTTP/1.1\r\n"));
    CHECK(contains(seen, "Proxy-Authorization: Basic bWU6cEBzcw==\r\n"));
    CHECK_FALSE(contains(seen, client_rig::key));
    CHECK_FALSE(rig.server.requests.at(0).headers.contains("proxy-authorization"));
}

TEST_CASE_FIXTURE(tunnel_rig, "the certificate is checked against the host beyond the proxy") {
    rig.options.base_url = "https://other.localhost/v1";
    tasks.spawn(serve("HTTP/1.0 200 OK\r\n\r\n"));
    CHECK(rig.failure_of(chat_reply("a")).details().kind == failure_kind::certificate);
}

TEST_CASE_FIXTURE(tunnel_rig, "a proxy's refusal fails at once, and shows no credentials") {
    rig.options.max_retries = 10;
    tasks.spawn(serve("HTTP/1.1 407 Not p@ss\r\n\r\n"));
    const std::string message = rig.failure_of(chat_reply("a")).what();
    CHECK(message.starts_with("the proxy 127.0.0.1:"));
    CHECK(contains(message, "407"));
    CHECK_FALSE(contains(message, "p@ss"));
    CHECK_FALSE(contains(message, "p%40ss"));
}

TEST_CASE_FIXTURE(tunnel_rig, "an exempt host is reached directly") {
    rig.options.no_proxy = "127.0.0.1";
    CHECK(rig.answer_to(chat_reply("a")) == "a");
}

TEST_CASE("the forms of NO_PROXY") {
    const auto exempt = [](const std::string& host, std::string_view list) {
        return is_exempt_from_proxy(parse_endpoint("https://" + host), list);
    };
    for (const std::string list : {"*", "api.a.test", "A.test", ".a.test", "*.a.test", "b.test, a.test:443"}) {
        CHECK_MESSAGE(exempt("api.a.test", list), list);
    }
    for (const std::string list : {"", ",", ".", "pi.a.test", "a.test:80", "x.api.a.test"}) {
        CHECK_FALSE_MESSAGE(exempt("api.a.test", list), list);
    }
    CHECK(exempt("192.0.2.130", "192.0.2.128/25"));
    CHECK_FALSE(exempt("192.0.2.127", "192.0.2.128/25,2.127,192.0.2.127/33,::/0"));
    for (const std::string list : {"::1", "[::1]", "[::1]:443", "0::/64"}) CHECK_MESSAGE(exempt("[::1]", list), list);
}

TEST_CASE("the forms of a proxy's URL") {
    const auto target = parse_endpoint("https://a.test");
    CHECK(choose_proxy(target, "p.test:3128", "").value().where.port == 3128);
    CHECK(choose_proxy(target, "HTTP://me:p@ss@p.test/", "").value().authorization == "Basic bWU6cEBzcw==");
    CHECK_FALSE(choose_proxy(parse_endpoint("http://a.test"), "socks5://p.test", ""));
    for (const std::string url : {"socks5://me:secret@p.test", "me:secret", "http://me:secret@"}) {
        const auto failure = error_from([&] { choose_proxy(target, url, ""); });
        CHECK(contains(failure.what(), "proxy URL"));
        CHECK_FALSE(contains(failure.what(), "secret"));
    }
}

}  // namespace
}  // namespace whilst::test
