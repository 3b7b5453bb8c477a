// The only file that includes Beast. Its parser is fed by hand, so that the idle timeout sees every read, and TCP and
// TLS share one instantiation.
#include "runtime/net/http_connection.hpp"

#include "store/base/strings.hpp"

#include <boost/beast/core/buffers_to_string.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/buffer_body.hpp>
#include <boost/beast/http/parser.hpp>

#include <array>
#include <limits>
#include <optional>

namespace whilst {
namespace {

namespace beast = boost::beast;
namespace http = beast::http;

constexpr std::size_t http_read_size = std::size_t{16} << 10U;
/// For a response's header, and likewise for a chunk's header and the trailer.
constexpr std::uint32_t http_header_limit = 64U << 10U;
constexpr int most_interim_responses = 100;

std::string serialize_request(const http_request& request) {
    http::request_header<> head;
    head.target(request.target);
    for (const auto& [name, value] : request.headers) head.set(name, value);
    const http::verb method = http::string_to_verb(request.method);
    if (method == http::verb::post) head.set(http::field::content_length, std::to_string(request.body.size()));
    const http::fields::writer writer(head, head.version(), method);
    return beast::buffers_to_string(writer.get()) + request.body;
}

class beast_connection final : public http_connection {
public:
    explicit beast_connection(std::unique_ptr<transport> stream) : stream_(std::move(stream)) {}

    awaitable<http_response_head> send(const http_request& request) override {
        answered_ = false;
        co_await write_request(request);
        for (int interim = 0; interim <= most_interim_responses; ++interim) {
            start_response();
            while (!parser_->is_header_done()) co_await advance();
            if (parser_->get().result_int() >= 200) break;
        }
        parser_->eager(true);

        http_response_head head{.status = parser_->get().result_int()};
        for (const auto& line : parser_->get()) {
            head.headers.emplace(text::lower_case(line.name_string()), line.value());
        }
        co_return head;
    }

    awaitable<std::string_view> read_body() override {
        auto& body = parser_->get().body();
        body.data = piece_.data();
        body.size = piece_.size();
        while (!parser_->is_done() && body.size == piece_.size()) co_await advance();
        co_return std::string_view(piece_.data(), piece_.size() - body.size);
    }

    bool was_answered() const override { return answered_; }
    bool is_finished() const override { return parser_ && parser_->is_done(); }

    bool is_reusable() override {
        return is_finished() && write_succeeded_ && parser_->keep_alive() && input_.size() == 0 && stream_->is_quiet();
    }

private:
    awaitable<void> write_request(const http_request& request) {
        const std::string bytes = serialize_request(request);
        write_succeeded_ = false;
        try {
            co_await stream_->write(bytes);
            write_succeeded_ = true;
        } catch (const net_failure& failure) {
            // A server may refuse a request and hang up before it has read it all. Its answer is still there to read.
            if (failure.kind != failure_kind::connection) throw;
        }
    }

    void start_response() {
        parser_.emplace();
        parser_->header_limit(http_header_limit);
        // The body is not kept here, and its reader has limits of its own.
        parser_->body_limit(std::numeric_limits<std::uint64_t>::max());
    }

    /// Gives the parser what has arrived, after waiting for more if it has asked for that.
    awaitable<void> advance() {
        if (input_.size() == 0 || starved_) {
            const auto space = input_.prepare(http_read_size);
            const std::span into(static_cast<char*>(space.data()), space.size());
            const std::size_t size = co_await stream_->read_some(into);
            if (size == 0) {
                end_of_stream();
                co_return;
            }
            answered_ = true;
            input_.commit(size);
        }
        boost::system::error_code failure;
        input_.consume(parser_->put(input_.data(), failure));
        starved_ = failure == http::error::need_more;
        if (starved_ && input_.size() > http_header_limit) failure = http::error::header_limit;
        if (failure && failure != http::error::need_more && failure != http::error::need_buffer) {
            throw net_failure(failure_kind::malformed, "the reply is not valid HTTP: " + failure.message());
        }
    }

    void end_of_stream() {
        if (!parser_->is_header_done()) {
            throw net_failure(failure_kind::connection, "the server closed the connection without an answer");
        }
        boost::system::error_code failure;
        parser_->put_eof(failure);
        if (failure) throw net_failure(failure_kind::connection, "the connection closed before the reply was complete");
    }

    std::unique_ptr<transport> stream_;
    beast::flat_buffer input_;
    std::optional<http::response_parser<http::buffer_body>> parser_;
    std::array<char, http_read_size> piece_{};
    bool write_succeeded_ = false;
    bool answered_ = false;
    bool starved_ = false;
};

}  // namespace

std::unique_ptr<http_connection> make_http_connection(std::unique_ptr<transport> stream) {
    return std::make_unique<beast_connection>(std::move(stream));
}

}  // namespace whilst
