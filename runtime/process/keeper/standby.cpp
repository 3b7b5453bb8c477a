#include "runtime/process/keeper/standby.hpp"

#include "runtime/process/keeper/keeper.hpp"

#include <whilst/error.hpp>

#include <array>

#include <sys/resource.h>

namespace whilst::keeper {
namespace {

/// Nothing if the owner has gone, or this process is told to stop.
std::optional<message> await_order(peer& owner, const signal_input& signals, std::unique_ptr<shell>& ready) {
    for (;;) {
        // An owner that has given up waiting has told its caller that nothing ran.
        if (auto next = decode(owner.stream.received)) return owner.has_hung_up() ? std::nullopt : std::move(next);
        // bash may ask a name service about its user whilst it loads.
        const int calls = ready && ready->sandbox ? ready->sandbox->broker().number() : -1;
        std::array<pollfd, 3> watched{{{owner.socket.get(), POLLIN}, {signals.number(), POLLIN}, {calls, POLLIN}}};
        ::poll(watched.data(), watched.size(), -1);
        if (watched[2].revents != 0) ready->sandbox->broker().serve(watched[2].revents);
        if (watched[1].revents != 0) {
            if (signals.drain()) return std::nullopt;
            if (ready && !ready->is_alive()) ready.reset();
        }
        if (watched[0].revents != 0 && !owner.stream.receive(owner.socket.get())) return std::nullopt;
    }
}

void limit_descriptors(const msg::prepare& setting) {
    rlimit limit{};
    if (!setting.descriptor_limit || ::getrlimit(RLIMIT_NOFILE, &limit) < 0) return;
    limit.rlim_cur = std::min<rlim_t>(*setting.descriptor_limit, limit.rlim_max);
    ::setrlimit(RLIMIT_NOFILE, &limit);
}

std::unique_ptr<shell> load_shell(const msg::prepare& setting) {
    if (!shell::can_load_ahead()) return nullptr;
    try {
        limit_descriptors(setting);
        return std::make_unique<shell>(job_spec{}, setting);
    } catch (const error&) {
        // The command will try again, and is the one to be told.
        return nullptr;
    }
}

}  // namespace

int run_keeper(store::descriptor owner, const signal_input& signals) noexcept {
    try {
        os::become_reaper("whilst-keeper");
        std::unique_ptr<shell> ready;
        peer host{std::move(owner)};
        while (auto order = await_order(host, signals, ready)) {
            if (const auto* setting = std::get_if<msg::prepare>(&*order)) ready = load_shell(*setting);
            if (auto* start = std::get_if<msg::start>(&*order)) {
                limit_descriptors(start->setting);
                keep(std::move(host), std::move(*start), std::move(ready), signals);
                break;
            }
        }
        return 0;
    } catch (...) {
        // The launcher takes any other status to mean that there are processes to clear up.
        return 1;
    }
}

}  // namespace whilst::keeper
