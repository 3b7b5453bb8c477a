#include "keeper/orders.hpp"

#include <algorithm>
#include <array>

#include <sys/prctl.h>
#include <sys/resource.h>

namespace whilst::keeper {
namespace {

/// Nothing if the employer has gone, or this process is told to stop.
std::optional<frame> await_order(peer& employer, const signal_reader& signals, std::unique_ptr<shell>& ready) {
    for (;;) {
        if (auto next = decode(employer.stream.received)) return next;
        std::array<pollfd, 2> watched{{{employer.socket.get(), POLLIN}, {signals.number(), POLLIN}}};
        ::poll(watched.data(), watched.size(), -1);
        if (watched[1].revents != 0) {
            if (signals.drain()) return std::nullopt;
            if (ready && !ready->is_alive()) ready.reset();
        }
        if (watched[0].revents != 0 && !employer.stream.receive(employer.socket.get())) return std::nullopt;
    }
}

void limit_descriptors(const frame& order) {
    const auto most = store::optional_field<std::uint64_t>(order.fields, "descriptor_limit");
    rlimit limit{};
    if (!most || ::getrlimit(RLIMIT_NOFILE, &limit) < 0) return;
    limit.rlim_cur = std::min<rlim_t>(*most, limit.rlim_max);
    ::setrlimit(RLIMIT_NOFILE, &limit);
}

std::unique_ptr<shell> prepare(const frame& order) {
    if (!shell::can_load_ahead()) return nullptr;
    try {
        limit_descriptors(order);
        return std::make_unique<shell>(job_spec{}, store::field<std::string>(order.fields, "workspace"), false);
    } catch (const error&) {
        // The command will try again, and is the one to be told.
        return nullptr;
    }
}

}  // namespace

int take_orders(store::descriptor employer, const inheritance& inherited) noexcept {
    try {
        ::prctl(PR_SET_CHILD_SUBREAPER, 1);
        ::prctl(PR_SET_NAME, "whilst-keeper");
        std::unique_ptr<shell> ready;
        std::optional<peer> host = peer{std::move(employer)};
        // Any other frame is late, and was meant for the last command.
        while (auto order = await_order(*host, inherited.signals, ready)) {
            if (order->type() == "prepare" && !host->has_hung_up()) {
                inherited.ends.tidy();
                ready = prepare(*order);
            }
            if (order->type() != "start") continue;
            limit_descriptors(*order);
            host = keep(std::move(*host), std::move(*order), std::exchange(ready, nullptr), inherited);
            if (!host) break;
            host->send({{"type", "idle"}});
            if (!host->stream.unsent.empty()) break;
        }
        inherited.ends.tidy();
        return 0;
    } catch (...) {
        // The launcher takes any other status to mean that there are processes to clear up.
        return 1;
    }
}

}  // namespace whilst::keeper
