#pragma once

#include "bench/prefix_cache.hpp"

#include <whilst/model.hpp>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>

#include <thread>

namespace whilst::bench {

/// How much faster than life a session is played. What whilst itself spends is not scaled, so it counts this many times
/// over.
inline constexpr int speed_up = 20;

/// A clock that runs `speed_up` times too fast.
std::shared_ptr<clock> sped_up_clock();

/// A scripted call, with what the critical path needs to know of it.
struct paced_call {
    enum class place { in_turn, as_job, waits_for_jobs };

    std::string name;
    json::object arguments;
    std::chrono::milliseconds takes{};  ///< In life.
    place order = place::in_turn;
};

struct paced_reply {
    std::string text;
    std::vector<paced_call> calls{};
};

struct session_totals {
    double critical_path_ms = 0;  ///< As played: the model's time, and the commands' where they cannot overlap it.
    std::size_t requests = 0;
    std::size_t summaries = 0;
    std::size_t sent = 0;
    std::size_t served = 0;
    std::size_t servable = 0;  ///< All but what was new, and what a compaction had rewritten.
};

/// Plays a script in Anthropic's format on a loopback port, from a thread of its own, at a real model's pace: a wait
/// for the first token, and then a steady rate. It repeats a wait that returned with jobs still running.
class paced_provider {
public:
    explicit paced_provider(std::vector<paced_reply> script);
    paced_provider(const paced_provider&) = delete;
    paced_provider& operator=(const paced_provider&) = delete;
    ~paced_provider();

    std::string url() const;
    /// Stops serving. Throws if the script was not played to its end, or a call failed.
    session_totals finish();

private:
    awaitable<void> serve();
    awaitable<void> answer(asio::ip::tcp::socket& peer, json::value request,
                           std::chrono::steady_clock::time_point asked_at);

    std::vector<paced_reply> script_;
    std::size_t played_ = 0;
    std::size_t last_sent_ = 0;
    bool is_after_summary_ = false;
    session_totals totals_;
    prefix_cache cache_;
    std::exception_ptr failure_;
    asio::io_context context_{1};
    asio::ip::tcp::acceptor acceptor_{context_, {asio::ip::address_v4::loopback(), 0}};
    std::thread thread_;
};

}  // namespace whilst::bench
