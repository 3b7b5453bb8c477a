#include "apps/cli/frontends/interactive/status_line.hpp"

#include <fmt/format.h>

namespace whilst::cli {
namespace {

std::string round_count(std::uint64_t count) {
    if (count >= 1'000'000) return fmt::format("{:.1f}M", static_cast<double>(count) / 1e6);
    return count >= 10'000 ? fmt::format("{}k", count / 1000) : std::to_string(count);
}

}  // namespace

styled_text status_line(const agent_options& agent, std::string_view model, const token_usage& last,
                        const token_usage& total) {
    const mode now = agent.confinement->mode();
    std::string rest = fmt::format("{} · {}", agent.approver ? " --yes" : "", model);
    if (last.input > 0 && agent.window() > 0)
        rest +=
            fmt::format(" · {}% of {}", (last.input + last.output) * 100 / agent.window(), round_count(agent.window()));
    if (total.input > 0) {
        rest += fmt::format(" · {} in ({}% cached), {} out", round_count(total.input),
                            total.cache_read * 100 / total.input, round_count(total.output));
    }
    return {{now == mode::ask    ? tone::quiet
             : now == mode::plan ? tone::busy
                                 : tone::good,
             std::string(to_string(now))},
            {tone::quiet, rest}};
}

}  // namespace whilst::cli
