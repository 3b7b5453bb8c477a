#include "runtime/linux/system.hpp"
#include "tools/mcp/link.hpp"

#include <whilst/rules.hpp>
#include <whilst/text.hpp>

#include <boost/algorithm/string/trim.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/write.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include <fcntl.h>

namespace whilst::mcp {
namespace {

class stdio_link final : public link {
public:
    stdio_link(whilst::processes& processes, const mcp_server_options& server, listener on_notification)
        : link(processes.get_executor(),
               {.post = std::bind_front(&stdio_link::post, this), .on_notification = std::move(on_notification)}),
          processes_(processes),
          input_(processes.get_executor()),
          output_(processes.get_executor()),
          changed_(processes.get_executor()),
          process_(processes.get_executor()) {
        std::array<int, 2> ends{};
        if (::pipe2(ends.data(), O_CLOEXEC) < 0)
            throw std::system_error(errno, std::generic_category(), "cannot make a pipe");
        its_input_ = store::descriptor(ends[0]);
        input_.assign(ends[1]);
        if (::pipe2(ends.data(), O_CLOEXEC) < 0)
            throw std::system_error(errno, std::generic_category(), "cannot make a pipe");
        output_.assign(ends[0]);
        its_output_ = store::descriptor(ends[1]);
        for (const auto& [name, value] : server.environment)
            script_ += fmt::format("export {}={}\n", shell_word(name), shell_word(value));
        script_ += "exec";
        for (const std::string& word : server.command) script_ += ' ' + shell_word(word);
    }

    awaitable<void> run() override {
        co_await throw_if_cancelled();
        process_.spawn(run_process());
        co_await finally(alongside(read(), write()), stop());
    }

private:
    void post(const json::value& message) {
        if (unsent_.size() > 2 * rpc::largest_message) return peer.fail_requests("the server does not read its input");
        unsent_ += json::serialize(message) + '\n';
        changed_.notify_all();
    }

    awaitable<void> run_process() {
        helper_spec spec{.script = script_, .timeout = std::nullopt, .keeps_leftovers = false};
        spec.streams = {its_input_.get(), its_output_.get()};
        try {
            const helper_result end = co_await processes_.async_run(std::move(spec));
            const std::string said = boost::trim_copy(std::string(text::tail_lines(end.errors, 500)));
            ending_ = end.signal ? fmt::format("it was killed by signal {}", *end.signal)
                                 : fmt::format("it exited with code {}", end.exit_code.value_or(-1));
            if (!said.empty()) ending_ += ": " + said;
        } catch (const error& failure) {
            ending_ = failure.what();
        }
        // Once what it wrote has been read, the pipe ends.
        its_output_ = {};
        changed_.notify_all();
    }

    awaitable<void> read() {
        std::vector<char> bytes(65536);
        rpc::line_splitter lines;
        const std::function<void(std::string_view)> on_line = std::bind_front(&stdio_link::take_line, this);
        const std::function<void()> on_oversized = [] {
            throw error(errc::tool_failed, "it sent a message of over 16 MiB");
        };
        for (std::size_t size = 1; size > 0;) {
            size = 0;
            co_await first_of(read_some(bytes, size), until_ended_and_read());
            lines.feed({bytes.data(), size}, on_line, on_oversized);
        }
        throw error(errc::tool_failed, ending_);
    }

    awaitable<void> read_some(std::vector<char>& bytes, std::size_t& size) {
        try {
            size = co_await output_.async_read_some(asio::buffer(bytes), asio::use_awaitable);
        } catch (const boost::system::system_error& failure) {
            if (failure.code() != asio::error::eof) throw;
        }
    }

    // A process that it left behind may hold the pipe open.
    awaitable<void> until_ended_and_read() {
        while (ending_.empty()) co_await changed_.wait();
        co_await time_->sleep(std::chrono::milliseconds(100));
    }

    void take_line(std::string_view line) {
        count_message();
        try {
            peer.receive(rpc::parse_message(line));
        } catch (const rpc::failure& junk) {
            // Many servers print a banner or a log. Only what was meant as a message may be an answer that is lost.
            if (line.starts_with('{') || line.starts_with("[[")) peer.fail_requests(junk.what());
        }
    }

    awaitable<void> write() {
        for (;;) {
            while (unsent_.empty()) co_await changed_.wait();
            const std::string bytes = std::exchange(unsent_, {});
            co_await asio::async_write(input_, asio::buffer(bytes), asio::use_awaitable);
        }
    }

    awaitable<void> until_ended() {
        while (ending_.empty()) co_await changed_.wait();
    }

    awaitable<void> stop() {
        input_.close();
        co_await first_of(until_ended(), time_->sleep(std::chrono::milliseconds(300)));
        co_await process_.stop();
        co_await peer.stop();
    }

    whilst::processes& processes_;
    std::shared_ptr<clock> time_ = real_clock();
    std::string script_;
    asio::posix::stream_descriptor input_;
    asio::posix::stream_descriptor output_;
    /// The server's ends. Holding the first spares us SIGPIPE.
    store::descriptor its_input_;
    store::descriptor its_output_;
    std::string unsent_;
    std::string ending_;
    condition changed_;
    task_group process_;
};

}  // namespace

std::shared_ptr<link> make_stdio_link(whilst::processes& processes, const mcp_server_options& server,
                                      link::listener on_notification) {
    return std::make_shared<stdio_link>(processes, server, std::move(on_notification));
}

}  // namespace whilst::mcp
