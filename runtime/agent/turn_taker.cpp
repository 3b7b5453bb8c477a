#include "runtime/agent/turn_taker.hpp"

#include "store/base/cut_characters.hpp"
#include "store/base/strings.hpp"

#include <whilst/error.hpp>
#include <whilst/text.hpp>

#include <fmt/format.h>

namespace whilst {
namespace {

// A model that has fallen into repeating itself would otherwise be asked to go on until the turn limit.
constexpr int most_cuts_in_a_row = 8;
constexpr int most_overflows = 4;
constexpr int most_malformed_replies = 3;
constexpr int repeats_before_advice = 3;
constexpr int most_repeats = 10;

constexpr const char* continue_cut_reply =
    "Your reply reached the length limit and was cut off. No tool call in it was run. Go on from exactly where it "
    "stopped; if you were making a call, make it again in smaller parts.";

constexpr std::string_view rest_was_lost =
    "Your last reply was cut off after the calls that have results. The rest was lost, and no other call in it was "
    "run.";

std::string in_last_call(const message& cut) {
    boost::system::error_code flaw;
    if (!cut.calls.empty()) parse_mended(cut.calls.back().arguments, flaw);
    return !flaw ? "" : fmt::format(" in a call to {}", text::head(cut.calls.back().name, 64));
}

std::string length_notice(const message& cut) {
    return fmt::format("the reply reached its length limit{}, so the model is asked to go on", in_last_call(cut));
}

}  // namespace

awaitable<model_reply> turn_taker::request_reply(const run_progress& run, const tool_set& tools, bool has_jobs) {
    observer& watcher = *options_.observer;
    // The history grows whilst the reply arrives.
    const std::vector<message_ptr> messages = history_.messages();
    const std::size_t size_sent = history_.size();
    model_request request{.system = history_.system_prompt().value(),
                          .tools = tools.specs(),
                          .messages = messages,
                          .on_text = [this](std::string_view piece) { reply_.add_text(piece); },
                          .on_retry =
                              [&](std::string_view line) {
                                  end_attempt();
                                  watcher.on_notice(line);
                              },
                          .on_reasoning = [&watcher](std::string_view piece) { watcher.on_reasoning(piece); },
                          .on_notice = [&watcher](std::string_view line) { watcher.on_notice(line); },
                          .conversation_id = history_.id(),
                          .may_idle = has_jobs,
                          .last_breakage = run.last_breakage};
    watcher.on_request();
    co_await watcher.until_ready();
    const auto asked = options_.model;
    if (asked->reports_calls()) request.on_call = std::bind_front(&arriving_reply::add_call, &reply_);
    cache_expires_at_ = asked->short_cache_for(request);
    if (cache_expires_at_) *cache_expires_at_ += options_.clock->now();
    try {
        model_reply reply = co_await asked->complete(request);
        compactor_.calibrate(reply.usage, size_sent);
        co_return reply;
    } catch (...) {
        end_attempt();
        throw;
    }
}

/// Once a call is logged, another attempt would make it again, so the reply ends there.
void turn_taker::end_attempt() {
    if (history_.has_open_reply()) return reply_.cut();
    reply_.discard();
}

std::optional<duration> turn_taker::time_to_keep_cache() const {
    constexpr duration margin = std::chrono::minutes(1);
    const duration now = options_.clock->now();
    if (!cache_expires_at_ || *cache_expires_at_ <= now) return std::nullopt;
    return std::max(*cache_expires_at_ - margin - now, duration::zero());
}

awaitable<model_reply> turn_taker::ask_model(const run_progress& run, const tool_set& tools, bool has_jobs) {
    // Only now, so that no short conversation waits for the answer.
    if (options_.learns_window && compactor_.is_due() && !std::exchange(has_asked_for_window_, true)) {
        const auto asked = options_.model;
        co_await asked->look_up_window();
    }
    if (compactor_.is_due()) co_await compactor_.compact(compactor::reason::window_is_full);
    for (int overflows = 0;; ++overflows) {
        std::exception_ptr overflow;
        try {
            co_return co_await request_reply(run, tools, has_jobs);
        } catch (const error& failure) {
            if (failure.code() != errc::context_overflow || overflows == most_overflows) throw;
            if (reply_.has_calls()) co_return model_reply{.cut_short = true};
            overflow = std::current_exception();
        }
        const bool compacted = co_await compactor_.compact(compactor::reason::overflowed);
        if (!compacted) std::rethrow_exception(overflow);
    }
}

void turn_taker::ask_again(run_progress& run, const malformed_reply& made, message reply) {
    options_.observer->on_text_discarded();
    if (++run.malformed_in_a_row > most_malformed_replies) {
        throw error(errc::model_failed, fmt::format("no answer in {} tries: {}", run.malformed_in_a_row, made.cause));
    }
    options_.observer->on_notice(
        fmt::format("{}; asking again, {} of {}", made.cause, run.malformed_in_a_row, most_malformed_replies));
    std::vector<history_entry> entries;
    if (!text::is_blank(reply.text)) {
        reply.role = role::assistant;
        entries.push_back({.message = std::move(reply)});
    }
    // One empty reply is most often the server's doing, and needs no remark.
    if (entries.empty() && run.malformed_in_a_row == 1) return;
    entries.push_back(runtime_message(made.advice));
    history_.append(std::move(entries));
}

/// Keeps the reply up to its last logged call.
awaitable<void> turn_taker::keep_start(run_progress& run, const model_reply& reply) {
    if (!reply_.has_calls()) reply_.discard();
    reply_.cut();
    run.malformed_in_a_row = 0;
    run.result.text.clear();
    if (reply.broken) co_return co_await options_.clock->sleep(reply.broken->delay);
    run.cuts_in_a_row = reply.cut_short ? run.cuts_in_a_row + 1 : 0;
    cut_reply_.usage = reply.usage;
    if (!reply.cut_short) co_return;
    options_.observer->on_notice(length_notice(reply.message));
    cut_reply_.advice = fmt::format(" It reached the length limit{}, so make long calls in smaller parts.",
                                    in_last_call(reply.message));
}

void turn_taker::close_cut_reply() {
    const auto [usage, advice] = std::exchange(cut_reply_, {});
    if (!history_.has_open_reply()) return;
    history_entry note = runtime_message(fmt::format("{}{}", rest_was_lost, advice));
    note.usage = usage;
    history_.append(std::move(note));
    if (usage) options_.observer->on_reply(*history_.last_reply(), *usage);
}

void turn_taker::check_for_repeats(run_progress& run) {
    const int repeats = run.failures.count(history_);
    if (repeats >= most_repeats) {
        throw error(errc::model_failed, fmt::format("the model made the same failing call {} times in a row: {}",
                                                    repeats, text::head(run.failures.last_failure(), 300)));
    }
    if (repeats < repeats_before_advice) return;
    options_.observer->on_notice(fmt::format("the same call has failed {} times in a row", repeats));
    history_.append(runtime_message(fmt::format(
        "This same call has now failed in the same way {} times in a row. Do something else, or stop and say what is "
        "in the way. At {} the run ends.",
        repeats, most_repeats)));
}

awaitable<void> turn_taker::take(run_progress& run, const tool_set& tools, bool has_jobs) {
    if (run.turns++ >= options_.max_turns) {
        throw error(errc::turn_limit, fmt::format("the model has not finished after {} requests", options_.max_turns));
    }
    if (run.cuts_in_a_row >= most_cuts_in_a_row) {
        throw error(errc::model_failed, fmt::format("{} replies in a row ran to the length limit", most_cuts_in_a_row));
    }
    model_reply reply = co_await ask_model(run, tools, has_jobs);
    usage_ += reply.usage;
    run.last_breakage = reply.broken.value_or(breakage{});
    if (reply.broken || (reply_.has_calls() && reply.cut_short) || !reply_.is_start_of(reply.message))
        co_return co_await keep_start(run, reply);
    // After a cut, the answer may already be whole.
    const bool may_be_silent = has_jobs || (run.cuts_in_a_row > 0 && !run.result.text.empty());
    if (const auto made = malformation_of(reply, tools, may_be_silent))
        co_return ask_again(run, *made, std::move(reply.message));
    run.malformed_in_a_row = 0;

    std::vector<history_entry> entries(1);
    message& answer = entries.front().message = std::move(reply.message);
    answer.role = role::assistant;
    entries.front().usage = reply.usage;
    if (reply.cut_short) {
        // Text simply goes on, but a call that was cut would leave no trace on the screen.
        if (!answer.calls.empty()) options_.observer->on_notice(length_notice(answer));
        answer.calls.clear();
        entries.push_back(runtime_message(continue_cut_reply));
    }
    history_.append(std::move(entries));
    reply_.complete();

    const message* stored = history_.last_reply();
    if (run.cuts_in_a_row == 0 && (reply.cut_short || !stored->text.empty())) run.result.text.clear();
    run.cuts_in_a_row = reply.cut_short ? run.cuts_in_a_row + 1 : 0;
    run.result.text += stored->text;
    options_.observer->on_reply(*stored, reply.usage);
}

}  // namespace whilst
