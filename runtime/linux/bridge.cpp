#include "runtime/async/lookup_thread.hpp"
#include "store/base/descriptor.hpp"

#include <whilst/bridge_executor.hpp>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

namespace whilst {
namespace {

// So that a busy agent cannot starve the host's own handlers.
constexpr int handlers_per_poll = 64;

int checked_descriptor(int number) {
    if (number < 0) throw boost::system::system_error(errno, boost::system::system_category(), "whilst::bridge");
    return number;
}

int new_event() {
    return checked_descriptor(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
}

// Asio does not tell its epoll descriptor, so the kernel is asked. Only the context's own epoll set holds the probe, so
// only there can it be removed. On any other descriptor the call fails and changes nothing, whatever other threads open
// or close meanwhile.
int find_reactor(asio::io_context& context) {
    asio::posix::stream_descriptor probe(context, new_event());
    const long limit = ::sysconf(_SC_OPEN_MAX);
    for (int candidate = 0; candidate < limit; ++candidate) {
        if (::epoll_ctl(candidate, EPOLL_CTL_DEL, probe.native_handle(), nullptr) == 0) return candidate;
    }
    throw boost::system::system_error(asio::error::operation_not_supported, "whilst::bridge needs Asio to use epoll");
}

}  // namespace

struct bridge::state {
    state() {
        // Asio registers a descriptor edge-triggered, and lets an event that nobody awaits pass.
        registration.assign(checked_descriptor(::fcntl(bell.get(), F_DUPFD_CLOEXEC, 0)));
        asio::use_service<lookup_thread>(context).wake = [number = bell.get()] { ::eventfd_write(number, 1); };
    }

    void wake() const { ::eventfd_write(bell.get(), 1); }

    // First, so that it outlasts the lookup thread, which the context joins.
    store::descriptor bell{new_event()};
    asio::io_context context;
    // A context without work would not look at its reactor, and so would leave the descriptor readable for ever.
    asio::executor_work_guard<asio::io_context::executor_type> busy{context.get_executor()};
    asio::posix::stream_descriptor registration{context};
    int reactor = find_reactor(context);
};

struct bridge_access {
    static asio::io_context& context(bridge& driven) { return driven.state_->context; }
};

bridge::bridge() : state_(std::make_unique<state>()) {}

bridge::~bridge() = default;

int bridge::descriptor() const noexcept {
    return state_->reactor;
}

void bridge::poll() {
    try {
        for (int count = 0; count < handlers_per_poll; ++count) {
            if (state_->context.poll_one() == 0) return;
        }
    } catch (...) {
        state_->wake();
        throw;
    }
    state_->wake();
}

void bridge::post(std::function<void()> entry) {
    asio::post(state_->context, std::move(entry));
    state_->wake();
}

asio::any_io_executor executor_of(bridge& driven) {
    return bridge_access::context(driven).get_executor();
}

}  // namespace whilst
