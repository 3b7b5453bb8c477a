#include "store/base/descriptor.hpp"
#include "store/base/strings.hpp"
#include "tools/mcp/link.hpp"

#include <whilst/rules.hpp>

#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/write.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include <fcntl.h>

namespace whilst::mcp {
namespace {

/// Makes a pipe, gives `ours` the end with that index, and returns the other.
store::descriptor open_pipe(asio::posix::stream_descriptor& ours, std::size_t our_end) {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) < 0)
        throw std::system_error(errno, std::generic_category(), "cannot make a pipe");
    ours.assign(ends.at(our_end));
    ours.non_blocking(true);
    return store::descriptor(ends.at(1 - our_end));
}

class stdio_link final : public link {
public:
    stdio_link(rpc::peer& peer, const mcp_server_options& server, const client_parts& parts)
        : link(peer, parts), server_(server), processes_(parts.processes) {}

    awaitable<void> run() override {
        process_.spawn(run_process());
        co_await alongside(process_.until_at_most(0), alongside(read(), write()));
        // The server's last words may still be in the pipe.
        boost::system::error_code drained;
        take_bytes(output_.read_some(asio::buffer(bytes_), drained));
        throw error(errc::tool_failed, ending_);
    }

    awaitable<void> close() override {
        input_.close();
        // A server that outlasts its stdin is cancelled with the join, and its keeper then stops it.
        co_await first_of(process_.join(), clock_.sleep(std::chrono::milliseconds(300)));
    }

    void post(const json::value& message) override {
        if (unsent_.size() > 2 * rpc::largest_message) return peer_.fail_requests("the server does not read its input");
        unsent_ += json::serialize(message) + '\n';
        posted_.notify_all();
    }

private:
    awaitable<void> run_process() {
        helper_spec spec{.timeout = std::nullopt, .keeps_leftovers = false};
        spec.streams = {its_input_.get(), its_output_.get()};
        for (const auto& [name, value] : server_.environment)
            spec.script += fmt::format("export {}={}\n", shell_word(name), shell_word(value));
        spec.script += "exec";
        for (const std::string& word : server_.command) spec.script += ' ' + shell_word(word);
        try {
            const helper_result end = co_await processes_.async_run(std::move(spec));
            ending_ = end.signal ? fmt::format("it was killed by signal {}", *end.signal)
                                 : fmt::format("it exited with code {}", end.exit_code.value_or(-1));
            const std::string_view said = text::strip(text::tail_lines(end.errors, 500));
            if (!said.empty()) ending_.append(": ").append(said);
        } catch (const error& failure) {
            ending_ = failure.what();
        }
    }

    awaitable<void> read() {
        for (boost::system::error_code ended; !ended;) {
            const std::size_t size = co_await output_.async_read_some(asio::buffer(bytes_),
                                                                      asio::redirect_error(asio::use_awaitable, ended));
            its_output_ = {};
            take_bytes(size);
        }
        // A server that is exiting closes its stdout first, and its exit says more.
        co_await clock_.sleep(std::chrono::seconds(1));
        throw error(errc::tool_failed, "it has closed its stdout");
    }

    void take_bytes(std::size_t size) {
        const std::size_t first = lines_.open_number();
        for (const auto& line : lines_.feed({bytes_.data(), size}))
            line.is_oversized ? refuse_oversized() : take_line(line.text);
        count_messages(lines_.open_number() - first);
    }

    void take_line(std::string_view line) {
        try {
            peer_.receive(rpc::parse_message(line));
        } catch (const rpc::failure& junk) {
            // Many servers print a banner or a log. Only a line that was meant as a message can be a lost answer.
            const bool has_id = line.starts_with('{') && line.find(R"("id")") != std::string_view::npos;
            if (has_id || line.starts_with("[[[")) peer_.fail_requests(junk.what());
        }
    }

    awaitable<void> write() {
        for (;;) {
            while (unsent_.empty()) co_await posted_.wait();
            const std::string bytes = std::exchange(unsent_, {});
            co_await asio::async_write(input_, asio::buffer(bytes), asio::use_awaitable);
        }
    }

    const mcp_server_options& server_;
    const whilst::processes& processes_;
    asio::posix::stream_descriptor input_{processes_.get_executor()};
    asio::posix::stream_descriptor output_{processes_.get_executor()};
    /// We hold the server's stdin too, so that a write cannot raise SIGPIPE, and its stdout until it has first written.
    store::descriptor its_input_ = open_pipe(input_, 1);
    store::descriptor its_output_ = open_pipe(output_, 0);
    std::array<char, 65536> bytes_{};  ///< As much as a pipe holds.
    text::line_splitter lines_{rpc::largest_message};
    std::string unsent_;
    std::string ending_;
    condition posted_{processes_.get_executor()};
    task_group process_{processes_.get_executor()};
};

}  // namespace

std::shared_ptr<link> make_stdio_link(rpc::peer& peer, const mcp_server_options& server, const client_parts& parts) {
    return std::make_shared<stdio_link>(peer, server, parts);
}

}  // namespace whilst::mcp
