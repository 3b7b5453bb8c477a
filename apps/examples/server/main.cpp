// An HTTP server that runs an agent for each `POST /run` and streams its events back. See docs/embedding.md.
#include "event_stream.hpp"

#include <whilst/whilst.hpp>

#include <boost/asio/io_context.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/crypto.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

#include <array>
#include <charconv>
#include <iostream>

namespace whilst::server {
namespace {

namespace http = boost::beast::http;
using asio::ip::tcp;

constexpr std::size_t most_clients = 32;
constexpr std::size_t longest_prompt = 64 << 10;
constexpr std::size_t shortest_token = 16;
// For a client to send its request, and to take the last events.
constexpr duration patience = std::chrono::seconds(10);
constexpr duration lingering = std::chrono::seconds(1);
constexpr const char* token_variable = "WHILST_SERVER_TOKEN";
constexpr const char* scripted_command = "sleep 1; echo built";

struct settings {
    std::uint16_t port = 0;
    bool approve_all = false;
    std::string token;
    std::vector<std::string> secrets;
    std::shared_ptr<whilst::model> model;  ///< Shared by the clients. Null gives each a script.
    std::shared_ptr<whilst::clock> clock = real_clock();
};

struct refusal {
    http::status status;
    std::string_view reason;
};

struct request {
    std::optional<refusal> refused = refusal{http::status::request_timeout, "the request took too long"};
    std::string prompt;
};

std::string environment(const char* name, const char* otherwise = "") {
    const char* value = std::getenv(name);
    return value != nullptr && *value != '\0' ? value : otherwise;
}

std::string random_token() {
    std::array<unsigned char, 32> bytes{};
    if (::RAND_bytes(bytes.data(), bytes.size()) != 1) throw std::runtime_error("there are no random numbers");
    return fmt::format("{:02x}", fmt::join(bytes, ""));
}

// Digests are compared, so the time taken tells neither the token's bytes nor its length.
bool same_secret(std::string_view given, std::string_view wanted) {
    const auto digest = [](std::string_view text) {
        std::array<unsigned char, SHA256_DIGEST_LENGTH> sum{};
        ::SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), sum.data());
        return sum;
    };
    return ::CRYPTO_memcmp(digest(given).data(), digest(wanted).data(), SHA256_DIGEST_LENGTH) == 0;
}

settings read_settings(const asio::any_io_executor& executor, std::span<char*> arguments) {
    settings chosen{.token = environment(token_variable)};
    for (const std::string_view word : arguments) {
        const char* end = word.data() + word.size();
        const auto number = std::from_chars(word.data(), end, chosen.port);
        if (number.ec == std::errc() && number.ptr == end) continue;
        if (word != "--yes") throw std::runtime_error("usage: whilst_server [--yes] [PORT]");
        chosen.approve_all = true;
    }
    if (chosen.token.empty()) {
        chosen.token = random_token();
        std::cout << "token " << chosen.token << '\n';
    }
    if (chosen.token.size() < shortest_token) {
        throw std::runtime_error(fmt::format("{} needs at least {} characters", token_variable, shortest_token));
    }
    http_model_options remote{.base_url = environment("OPENAI_BASE_URL"),
                              .api_key = environment("OPENAI_API_KEY"),
                              .model = environment("OPENAI_MODEL")};
    chosen.secrets = {chosen.token, remote.api_key};
    if (remote.base_url.empty() && remote.api_key.empty() && remote.model.empty()) return chosen;
    if (remote.model.empty()) throw std::runtime_error("set OPENAI_MODEL too");
    remote.base_url = environment("OPENAI_BASE_URL", "https://api.openai.com/v1");
    chosen.model = make_http_model(executor, std::move(remote));
    return chosen;
}

agent_options options_for(const settings& chosen, std::shared_ptr<observer> events) {
    agent_options options{.model = chosen.model, .observer = std::move(events), .secrets = chosen.secrets};
    tools::add_standard(options);
    if (!chosen.model) {
        const json::object arguments{{"command", scripted_command}, {"run_in_background", true}};
        auto script = std::make_shared<scripted_model>();
        script->call({{.name = "shell", .arguments = json::serialize(arguments)}});
        script->say("The build is running.").say("The build has finished.");
        options.model = std::move(script);
    }
    if (chosen.approve_all || !chosen.model) {
        options.approver = [](const approval_request&) -> awaitable<approval> { co_return approval{true}; };
    }
    return options;
}

awaitable<void> send(tcp::socket& client, std::string bytes) {
    co_await asio::async_write(client, asio::buffer(bytes), asio::use_awaitable);
}

std::string response_head(http::status status, std::string_view type) {
    return fmt::format("HTTP/1.1 {} {}\r\nContent-Type: {}\r\nCache-Control: no-store\r\nConnection: close\r\n{}\r\n",
                       static_cast<unsigned>(status), std::string(http::obsolete_reason(status)), type,
                       status == http::status::unauthorized ? "WWW-Authenticate: Bearer\r\n" : "");
}

std::optional<refusal> judge(const http::request<http::string_body>& head, const settings& chosen) {
    if (!same_secret(head[http::field::authorization], "Bearer " + chosen.token)) {
        return refusal{http::status::unauthorized, "the bearer token is missing or wrong"};
    }
    if (head.method() != http::verb::post || head.target() != "/run") {
        return refusal{http::status::not_found, "there is only POST /run"};
    }
    return std::nullopt;
}

// The body is read only once the token has passed.
awaitable<void> read_request(tcp::socket& client, const settings& chosen, request& result) {
    boost::beast::flat_buffer buffer(longest_prompt);
    http::request_parser<http::string_body> parser;
    parser.body_limit(longest_prompt);
    boost::system::error_code failure;
    co_await http::async_read_header(client, buffer, parser, asio::redirect_error(asio::use_awaitable, failure));
    if (!failure) {
        if (const auto refused = judge(parser.get(), chosen)) {
            result.refused = refused;
            co_return;
        }
        if (boost::beast::iequals(parser.get()[http::field::expect], "100-continue")) {
            co_await send(client, "HTTP/1.1 100 Continue\r\n\r\n");
        }
        co_await http::async_read(client, buffer, parser, asio::redirect_error(asio::use_awaitable, failure));
    }
    if (failure == asio::error::operation_aborted) co_return;
    if (failure == http::error::body_limit) {
        result.refused = {http::status::payload_too_large, "the prompt is over 64 KiB"};
    } else if (failure || parser.get().body().empty()) {
        result.refused = {http::status::bad_request, "send an HTTP request whose body is the prompt"};
    } else {
        result = {std::nullopt, text::valid_utf8(parser.get().body())};
    }
}

awaitable<void> until_gone(tcp::socket& client) {
    std::array<char, 4096> unwanted{};
    for (boost::system::error_code gone; !gone;) {
        co_await client.async_read_some(asio::buffer(unwanted), asio::redirect_error(asio::use_awaitable, gone));
    }
}

awaitable<void> run_and_report(agent& worker, std::string prompt, event_stream& events, clock& time) {
    try {
        const run_result result = co_await worker.async_run(std::move(prompt));
        events.finish("done", {{"text", result.text}, {"conversation", worker.conversation_id()}});
    } catch (const error& failure) {
        events.finish("error", {{"code", failure.code()}, {"message", failure.what()}});
    }
    co_await time.sleep(patience);
}

awaitable<void> either(awaitable<void> first, awaitable<void> second) {
    co_await first_of(std::move(first), std::move(second));
}

awaitable<void> converse(tcp::socket& client, const settings& chosen, std::string prompt) {
    const auto events = std::make_shared<event_stream>(client.get_executor());
    agent worker(client.get_executor(), options_for(chosen, events));
    std::exception_ptr failure;
    try {
        co_await send(client, response_head(http::status::ok, "text/event-stream"));
        auto work = run_and_report(worker, std::move(prompt), *events, *chosen.clock);
        co_await first_of(either(std::move(work), events->write_to(client)),
                          either(until_gone(client), events->until_overflow()));
    } catch (...) {
        failure = std::current_exception();
    }
    // However that ended, the agent's jobs are stopped and joined.
    co_await ignore_cancellation();
    co_await worker.async_close();
    if (failure) std::rethrow_exception(failure);
}

awaitable<void> answer(tcp::socket& client, const settings& chosen) {
    request asked;
    co_await first_of(read_request(client, chosen, asked), chosen.clock->sleep(patience));
    if (!asked.refused) co_return co_await converse(client, chosen, std::move(asked.prompt));
    const refusal refused = *asked.refused;
    co_await send(client, response_head(refused.status, "text/plain") + std::string(refused.reason) + "\n");
    // Closing with the request unread would reset the connection, and the client could lose the answer.
    client.shutdown(tcp::socket::shutdown_send);
    co_await first_of(until_gone(client), chosen.clock->sleep(lingering));
}

class listener {
public:
    listener(const asio::any_io_executor& executor, settings chosen)
        : chosen_(std::move(chosen)),
          signals_(executor, SIGINT, SIGTERM),
          acceptor_(executor, {asio::ip::address_v4::loopback(), chosen_.port}),
          clients_(executor),
          vacancy_(executor) {}

    awaitable<void> run() {
        std::cout << "listening on http://" << acceptor_.local_endpoint() << '\n' << std::flush;
        co_await first_of(accept(), until_signal());
        acceptor_.close();
        clients_.cancel();
        co_await clients_.join();
    }

private:
    awaitable<void> until_signal() { co_await signals_.async_wait(asio::use_awaitable); }

    // Clients past the limit wait in the kernel's backlog.
    awaitable<void> accept() {
        for (;;) {
            while (served_ == most_clients) co_await vacancy_.wait();
            boost::system::error_code failure;
            tcp::socket client = co_await acceptor_.async_accept(asio::redirect_error(asio::use_awaitable, failure));
            if (failure) {
                co_await chosen_.clock->sleep(lingering);
                continue;
            }
            ++served_;
            clients_.spawn(serve(std::move(client)));
        }
    }

    awaitable<void> serve(tcp::socket client) {
        try {
            co_await answer(client, chosen_);
        } catch (const boost::system::system_error&) {
            // The client has gone, or the server is stopping.
        } catch (const std::exception& failure) {
            std::cerr << "whilst_server: " << text::printable(failure.what()) << '\n';
        }
        --served_;
        vacancy_.notify_all();
    }

    settings chosen_;
    asio::signal_set signals_;
    tcp::acceptor acceptor_;
    task_group clients_;
    condition vacancy_;
    std::size_t served_ = 0;
};

}  // namespace
}  // namespace whilst::server

int main(int count, char** words) try {
    boost::asio::io_context context;
    const auto executor = context.get_executor();
    whilst::server::listener server(executor, whilst::server::read_settings(executor, {words + 1, words + count}));
    boost::asio::co_spawn(context, server.run(), [](const std::exception_ptr& failure) {
        if (failure) std::rethrow_exception(failure);
    });
    context.run();
} catch (const std::exception& failure) {
    std::cerr << "whilst_server: " << failure.what() << '\n';
    return 1;
}
