#include "bench/paced_provider.hpp"

#include "store/base/json_fields.hpp"
#include "store/base/strings.hpp"

#include <boost/asio/read.hpp>
#include <boost/asio/read_until.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/json.hpp>
#include <fmt/format.h>

namespace whilst::bench {
namespace {

using asio::ip::tcp;

constexpr double first_token_ms = 2000;
constexpr double token_ms = 1000.0 / 60;
constexpr std::size_t bytes_a_token = 4;
constexpr std::size_t tokens_an_event = 4;
constexpr std::size_t tokens_round_a_call = 16;
constexpr std::size_t summary_bytes = 2400;

class fast_clock final : public clock {
public:
    awaitable<void> sleep(std::chrono::milliseconds delay) override { return real_->sleep(delay / speed_up); }
    awaitable<void> sleep_quietly(std::chrono::milliseconds delay) override {
        return real_->sleep_quietly(delay / speed_up);
    }
    std::chrono::milliseconds now() const override { return real_->now() * speed_up; }

private:
    std::shared_ptr<clock> real_ = real_clock();
};

struct timed_event {
    double at = 0;  ///< In life, since the request.
    json::object payload;
};

class reply_timeline {
public:
    reply_timeline(const paced_reply& reply, prefix_cache::use used, std::size_t request) {
        const json::object usage{{"input_tokens", (used.sent - used.served) / bytes_a_token},
                                 {"cache_read_input_tokens", used.served / bytes_a_token}};
        add({{"type", "message_start"}, {"message", {{"usage", usage}}}});
        if (!reply.text.empty()) add_block({{"type", "text"}, {"text", ""}}, "text", reply.text);
        for (const paced_call& call : reply.calls) {
            const std::string id = fmt::format("toolu_{:012}{:012}", request, whole_at.size());
            add_block({{"type", "tool_use"}, {"id", id}, {"name", call.name}}, "partial_json",
                      json::serialize(call.arguments));
            whole_at.push_back(now_);
        }
        add({{"type", "message_delta"}, {"delta", {{"stop_reason", "end_turn"}}}});
        add({{"type", "message_stop"}});
        whole_at.push_back(now_);
    }

    std::vector<timed_event> events;
    std::vector<double> whole_at;  ///< When each call has been written, and then the reply.

private:
    void add(json::object payload) { events.push_back({now_, std::move(payload)}); }

    void add_block(const json::object& start, const char* delta_key, std::string_view content) {
        add({{"type", "content_block_start"}, {"index", blocks_}, {"content_block", start}});
        if (start.contains("name")) now_ += tokens_round_a_call * token_ms;
        for (std::size_t at = 0; at < content.size(); at += tokens_an_event * bytes_a_token) {
            now_ += tokens_an_event * token_ms;
            const json::object delta{{delta_key, content.substr(at, tokens_an_event * bytes_a_token)}};
            add({{"type", "content_block_delta"}, {"index", blocks_}, {"delta", delta}});
        }
        add({{"type", "content_block_stop"}, {"index", blocks_++}});
    }

    double now_ = first_token_ms;
    std::size_t blocks_ = 0;
};

/// When a reply and its calls would be over, if each call took only its own time and started as soon as it could.
double critical_path(const paced_reply& reply, std::span<const double> whole_at) {
    double turn_free = 0;
    double jobs_end = 0;
    for (std::size_t i = 0; i < reply.calls.size(); ++i) {
        const paced_call& call = reply.calls[i];
        const double end = std::max(turn_free, whole_at[i]) + static_cast<double>(call.takes.count());
        if (call.order == paced_call::place::as_job) jobs_end = std::max(jobs_end, end);
        if (call.order == paced_call::place::in_turn) turn_free = end;
        if (call.order == paced_call::place::waits_for_jobs) turn_free = std::max(end, jobs_end);
    }
    return std::max(turn_free, whole_at.back());
}

std::string chunk_of(std::string_view bytes) {
    return fmt::format("{:x}\r\n{}\r\n", bytes.size(), bytes);
}

awaitable<void> stream(tcp::socket& peer, std::span<const timed_event> events,
                       std::chrono::steady_clock::time_point asked_at) {
    std::string due = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n";
    asio::steady_timer timer(peer.get_executor());
    for (std::size_t i = 0; i < events.size(); ++i) {
        due += chunk_of("data: " + json::serialize(events[i].payload) + "\n\n");
        const bool is_last = i + 1 == events.size();
        if (is_last) due += chunk_of("");
        if (!is_last && events[i + 1].at == events[i].at) continue;
        timer.expires_at(asked_at + std::chrono::microseconds(std::lround(events[i].at * 1000 / speed_up)));
        co_await timer.async_wait(asio::use_awaitable);
        co_await asio::async_write(peer, asio::buffer(due), asio::use_awaitable);
        due.clear();
    }
}

}  // namespace

std::shared_ptr<clock> sped_up_clock() {
    return std::make_shared<fast_clock>();
}

paced_provider::paced_provider(std::vector<paced_reply> script) : script_(std::move(script)) {
    asio::co_spawn(context_, serve(), [this](const std::exception_ptr& failure) {
        failure_ = failure;
        acceptor_.close();
    });
    thread_ = std::thread([this] { context_.run(); });
}

paced_provider::~paced_provider() {
    context_.stop();
    if (thread_.joinable()) thread_.join();
}

std::string paced_provider::url() const {
    return fmt::format("http://127.0.0.1:{}", acceptor_.local_endpoint().port());
}

session_totals paced_provider::finish() {
    context_.stop();
    thread_.join();
    if (failure_) std::rethrow_exception(failure_);
    if (played_ < script_.size()) throw std::runtime_error("the session ended early");
    return totals_;
}

awaitable<void> paced_provider::serve() {
    tcp::socket peer = co_await acceptor_.async_accept(asio::use_awaitable);
    peer.set_option(tcp::no_delay(true));
    while (played_ < script_.size()) {
        std::string received;
        const std::size_t head =
            co_await asio::async_read_until(peer, asio::dynamic_buffer(received), "\r\n\r\n", asio::use_awaitable);
        const std::string_view name = "content-length:";
        const std::size_t length =
            std::stoul(received.substr(text::lower_case(received.substr(0, head)).find(name) + name.size(), 20));
        co_await asio::async_read(peer, asio::dynamic_buffer(received),
                                  asio::transfer_exactly(head + length - received.size()), asio::use_awaitable);
        const auto asked_at = std::chrono::steady_clock::now();
        json::value request = json::parse(std::string_view(received).substr(head));
        co_await answer(peer, std::move(request), asked_at);
    }
}

awaitable<void> paced_provider::answer(tcp::socket& peer, json::value request,
                                       std::chrono::steady_clock::time_point asked_at) {
    const auto news = items_of(field(items_of(field(request, "messages")).back(), "content"));
    bool has_running_jobs = false;
    for (const json::value& block : news) {
        const std::string_view result = string_of(field(block, "content"));
        if (field(block, "is_error") == true) throw std::runtime_error(std::string(result));
        if (result.starts_with(R"({"jobs")")) has_running_jobs = result.find(R"("running")") != std::string_view::npos;
    }
    const bool is_summary =
        field(request, "tools").is_null() || string_of(field(news.back(), "text")).starts_with("<compaction>");
    const prefix_cache::use used = cache_.serve(request, sped_up_clock()->now());
    ++totals_.requests;
    totals_.summaries += is_summary ? 1 : 0;
    totals_.sent += used.sent;
    totals_.served += used.served;
    totals_.servable += std::exchange(is_after_summary_, is_summary) ? used.served : last_sent_;
    last_sent_ = used.sent;

    paced_reply reply;
    if (is_summary) {
        reply.text.assign(summary_bytes, 's');
    } else if (has_running_jobs) {
        reply.calls.push_back({"wait_background_jobs"});
    } else {
        reply = script_.at(played_++);
    }
    const reply_timeline timeline(reply, used, totals_.requests);
    // A repeated wait lies within the wait that it repeats.
    if (is_summary || !has_running_jobs) totals_.critical_path_ms += critical_path(reply, timeline.whole_at) / speed_up;
    co_await stream(peer, timeline.events, asked_at);
}

}  // namespace whilst::bench
