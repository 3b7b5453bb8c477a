#include "agent/turn_taker.hpp"

#include <whilst/error.hpp>

#include <fmt/format.h>

namespace whilst {
namespace {

// A model that has fallen into repeating itself would otherwise be asked to go on until the turn limit.
constexpr int most_cuts_in_a_row = 8;
constexpr int most_overflows = 4;

constexpr const char* continue_cut_reply =
    "Your reply reached the length limit and was cut off. No tool call in it was run. Go on from exactly where it "
    "stopped; if you were making a call, make it again in smaller parts.";

}  // namespace

awaitable<model_reply> turn_taker::request_reply(const tool_snapshot& tools) {
    observer& watcher = *options_.observer;
    const model_request request{.system = history_.system_prompt().value(),
                                .tools = tools.specs(),
                                .messages = history_.messages(),
                                .on_text = [&watcher](std::string_view piece) { watcher.on_text(piece); },
                                .on_retry =
                                    [&watcher](std::string_view line) {
                                        watcher.on_text_discarded();
                                        watcher.on_notice(line);
                                    }};
    watcher.on_request();
    co_await watcher.until_ready();
    try {
        co_return co_await options_.model->complete(request);
    } catch (...) {
        watcher.on_text_discarded();
        throw;
    }
}

awaitable<model_reply> turn_taker::ask_model(const tool_snapshot& tools) {
    if (compactor_.is_due()) co_await compactor_.compact(compactor::reason::window_is_full);
    for (int overflows = 0;; ++overflows) {
        std::exception_ptr overflow;
        try {
            co_return co_await request_reply(tools);
        } catch (const error& failure) {
            if (failure.code() != errc::context_overflow || overflows == most_overflows) throw;
            overflow = std::current_exception();
        }
        const bool compacted = co_await compactor_.compact(compactor::reason::must_halve);
        if (!compacted) std::rethrow_exception(overflow);
    }
}

awaitable<void> turn_taker::take(run_progress& run, const tool_snapshot& tools) {
    if (run.turns++ >= options_.max_turns) {
        throw error(errc::turn_limit, fmt::format("the model has not finished after {} requests", options_.max_turns));
    }
    if (run.cuts_in_a_row >= most_cuts_in_a_row) {
        throw error(errc::model_failed, fmt::format("{} replies in a row ran to the length limit", most_cuts_in_a_row));
    }
    model_reply reply = co_await ask_model(tools);
    usage_ += reply.usage;
    compactor_.calibrate(reply.usage);

    std::vector<history_entry> entries(1);
    message& answer = entries.front().message = std::move(reply.message);
    answer.role = role::assistant;
    if (reply.cut_short) {
        answer.calls.clear();
        entries.push_back(runtime_message(continue_cut_reply));
    }
    const std::size_t place = history_.messages().size();
    history_.append(std::move(entries));

    const message_ptr stored = history_.messages()[place];
    if (run.cuts_in_a_row == 0 && (reply.cut_short || !stored->text.empty())) run.result.text.clear();
    run.cuts_in_a_row = reply.cut_short ? run.cuts_in_a_row + 1 : 0;
    run.result.text += stored->text;
    options_.observer->on_reply(*stored, reply.usage);
}

}  // namespace whilst
