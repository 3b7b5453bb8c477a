#pragma once

#include "runtime/process/protocol.hpp"

#include <poll.h>

namespace whilst::keeper {

/// A connection to an agent or a terminal. Nothing that it does or fails to do can hold the keeper up.
struct peer {
    store::descriptor socket;
    keeper::stream stream;
    bool closed = false;

    void send(const message& sent) { stream.send(socket.get(), sent); }
    bool is_flushed() const { return stream.unsent.empty(); }
    bool is_backed_up() const { return stream.unsent.size() > (std::size_t{1} << 20); }

    pollfd to_poll() const {
        return {socket.get(), static_cast<short>((is_backed_up() ? 0 : POLLIN) | (is_flushed() ? 0 : POLLOUT))};
    }

    /// Acts on what `poll` reported. An error that `obey` throws for a request is sent as the refusal.
    void serve(short events, const auto& obey) {
        if (events != 0) stream.flush(socket.get());
        if ((events & ~POLLOUT) == 0) return;
        closed = !stream.receive(socket.get());
        try {
            while (const auto request = decode(stream.received)) {
                if (const auto failure = try_to([&] { std::visit(obey, *request); }))
                    send(msg::refused{failure->code(), failure->what()});
            }
        } catch (const std::exception&) {
            // A peer that talks nonsense must not cost the job.
            closed = true;
        }
    }
};

}  // namespace whilst::keeper
