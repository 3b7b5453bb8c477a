// A host on standalone Asio that runs an agent beside a timer of its own, on its one thread. See docs/embedding.md.
#include "assistant.hpp"

#include <asio/io_context.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <asio/steady_timer.hpp>
#include <iostream>

#include <fcntl.h>

#if defined(BOOST_ASIO_DETAIL_CONFIG_HPP)
#error "This file must see only standalone Asio"
#endif

namespace {

/// Polls a bridge whenever it is ready, until stopped. Destroy it only when the context is not running.
class bridge_driver {
public:
    bridge_driver(asio::io_context& context, whilst::bridge& driven)
        : bridge_(driven), ready_(context, ::fcntl(driven.descriptor(), F_DUPFD_CLOEXEC, 0)) {
        watch();
    }

    void stop() { ready_.close(); }

private:
    void watch() {
        ready_.async_wait(asio::posix::descriptor_base::wait_read, [this](std::error_code stopped) {
            if (stopped || !ready_.is_open()) return;
            // First, so that a handler which throws does not end the watch.
            watch();
            bridge_.poll();
        });
    }

    whilst::bridge& bridge_;
    asio::posix::stream_descriptor ready_;
};

void tick(asio::steady_timer& timer, const bool& done) {
    timer.expires_after(std::chrono::milliseconds(100));
    timer.async_wait([&](std::error_code /*cancelled*/) {
        if (done) return;
        std::cout << "tick\n";
        tick(timer, done);
    });
}

}  // namespace

int main() try {
    asio::io_context context;
    whilst::bridge bridge;
    bridge_driver driver(context, bridge);
    assistant helper(bridge, [](const std::string& line) { std::cout << line << '\n'; });

    bool done = false;
    asio::steady_timer timer(context);
    tick(timer, done);
    helper.ask("Run the build.", [&](const std::exception_ptr& failure) {
        done = true;
        timer.cancel();
        driver.stop();
        if (failure) std::rethrow_exception(failure);
    });
    context.run();
} catch (const std::exception& failure) {
    std::cerr << "whilst_standalone: " << failure.what() << '\n';
    return 1;
}
