#include "apps/cli/assembly/session_owner.hpp"

#include "apps/cli/assembly/workspace.hpp"
#include "apps/cli/frontends/job_layout.hpp"
#include "apps/cli/settings/mode_settings.hpp"
#include "apps/cli/terminal/layout.hpp"
#include "runtime/git/repository.hpp"
#include "store/base/strings.hpp"

#include <fmt/format.h>

namespace whilst::cli {
namespace {

bool runs_on(const job_record& job, const supervisor& jobs) {
    try {
        return !jobs.find(job.id()).value_or(job).end;
    } catch (const error&) {
        // An end would have been remembered, so only the record is lost.
        return true;
    }
}

}  // namespace

session_owner::session_owner(host& program, const invocation& asked, assembled_agent parts, problem_handler on_warning)
    : program_(program),
      asked_(asked),
      parts_(std::move(parts)),
      on_warning_(std::move(on_warning)),
      home_(open_workspace(program, parts_.options)),
      is_mode_chosen_(asked.yes || !parts_.in_force.mode_source.empty()),
      is_mode_given_(asked.yes || asked.flags.contains("--mode")) {
    // What a front end reads for the model, such as a mentioned file, is subject to the rules too.
    parts_.options.policy = home_.options().policy;
    for (const std::string& warning : parts_.in_force.warnings) on_warning_(warning);
}

const agent_options& session_owner::options() {
    parts_.options.storage.workspace = home_.jobs().storage().workspace;
    return parts_.options;
}

awaitable<void> session_owner::open(std::string conversation, session_options how) {
    // A mode that is only carried over gives way to a stricter one of the conversation that is resumed.
    if (session_) is_mode_chosen_ = true;
    if (session_) is_mode_given_ = asked_.yes;
    session_.reset();
    ending_.reset();
    co_await await_conversation_release(options().storage, conversation);
    agent_options guest = options();
    guest.policy = nullptr;
    guest.conversation = conversation;
    servers_ = parts_.connect_servers(home_, on_warning_);
    if (servers_) {
        co_await servers_->start();
        servers_->add_to(guest);
    }
    const conversation_summary past = co_await session_.emplace(home_, std::move(guest), how).agent().async_load();
    if (options().confinement) restore_mode(past.mode);
    if (conversation == newest_conversation) co_await name_other_conversations();
}

void session_owner::restore_mode(std::optional<mode> last) {
    const confinement& modes = *options().confinement;
    if (last && !is_mode_given_ && (!is_mode_chosen_ || *last < modes.mode())) {
        if (*last != modes.mode())
            on_warning_(fmt::format("the conversation goes on in {} mode; --mode changes that", to_string(*last)));
        current().submit(commands::set_mode{*last});
        is_mode_chosen_ = true;
    }
    warn_if_no_undo();
}

// People choose `auto` because they can take it back.
void session_owner::warn_if_no_undo() {
    if (options().confinement->mode() == mode::automatic && !git::repository_around(options().storage.workspace))
        on_warning_("there is no undo here, since this is not a git repository; git init would give it one");
}

void session_owner::set_mode(mode chosen) {
    current().submit(commands::set_mode{chosen});
    warn_if_no_undo();
}

bool session_owner::is_at_rest() {
    const session_status now = current().status();
    return now.task == session_task::none || now.is_waiting;
}

bool session_owner::settle_mode() {
    const auto remembered = is_mode_chosen_ ? std::nullopt : remembered_mode(options().storage);
    if (remembered) set_mode(*remembered);
    return is_mode_chosen_ || remembered;
}

void session_owner::switch_model(std::string name) {
    parts_.provider.model = std::move(name);
    parts_.options.model = parts_.connect_model(program_.executor());
    current().submit(commands::set_model{parts_.options.model});
}

// `--continue` takes the newest conversation, but the user may have meant one that has yet to hear of a job's end.
awaitable<void> session_owner::name_other_conversations() {
    const problem_handler ignore = [](std::string_view) {};
    const auto others = co_await list_conversations(options().storage, ignore, conversation_id());
    for (const conversation_summary& one : others) {
        if (one.in_use || one.undelivered_jobs.empty()) continue;
        on_warning_(fmt::format("another conversation has {} ({}); to go on with that one: --conversation {}",
                                text::counted(one.undelivered_jobs.size(), "undelivered job"),
                                excerpt(one.first_prompt), one.id));
    }
}

awaitable<void> session_owner::close(close_mode mode) {
    if (!session_) co_return co_await stop_servers();
    if (!ending_) ending_ = {mode, jobs().running(), jobs().leftovers()};
    if (ending_->mode == close_mode::detach) ending_->stopped.clear();
    co_await finally(session_->async_close(ending_->mode), stop_servers());
}

awaitable<void> session_owner::stop_servers() {
    if (const auto stopped = std::exchange(servers_, nullptr)) co_await stopped->close();
}

awaitable<void> session_owner::leave() {
    co_await close(close_mode::cancel);
    co_await leave_workspace(program_, home_);
    if (!session_) co_return;
    // The workspace tells its guest of expiry's problems, and no view is left to show them.
    session_->attach();
    for (const session_event& event : session_->take_events()) {
        if (const auto* notice = std::get_if<events::notice>(&event.what)) program_.screen().warn(notice->line);
    }
}

void session_owner::report(console& screen, bool may_retry) {
    const auto shown = [this](const std::string& command) { return excerpt(text::mask(command, options().secrets)); };
    // Some servers report no usage.
    if (const token_usage used = usage(); used.input > 0 || used.output > 0) {
        screen.entry(
            tone::quiet, "[USAGE]",
            fmt::format("{} tokens in ({} read from cache, {} written to it), {} out{}", used.input, used.cache_read,
                        used.cache_write, used.output, used.cost_usd ? ", " + layout_cost(*used.cost_usd) : ""));
    }
    bool has_left_jobs = false;
    for (const job_record& job : ending_.value().running) {
        if (runs_on(job, jobs())) {
            has_left_jobs = true;
            const char* state = jobs().placement_of(job).is_paused ? "paused"
                                : job.queued                       ? "still queued"
                                                                   : "still running";
            screen.entry(tone::busy, "[BACKGROUND]",
                         fmt::format("{} {}: {}", state, job.handle, shown(job.spec.command)));
        } else if (job.spec.service) {
            ending_->stopped.push_back(fmt::format("{} ({})", job.spec.command, job.handle));
        }
    }
    for (const std::string& name : ending_->stopped)
        screen.warn(fmt::format("stopped at exit: {}. With --detach it would run on.", shown(name)));
    const std::size_t unread = unread_messages();
    if (unread > 0) screen.warn(text::counted(unread, "unread message") + " will reach the model when you go on");

    const std::string where = " -C " + shell_word(options().storage.workspace.native());
    if (has_left_jobs) screen.warn("to see the jobs: whilst jobs list" + where);
    bool can_retry = false;
    if (may_retry) try_to([&] { can_retry = has_conversation(options().storage, conversation_id()); });
    if (has_left_jobs || unread > 0 || can_retry) {
        bool is_newest = true;
        try_to([&] { is_newest = find_conversation(options().storage, newest_conversation) == conversation_id(); });
        const std::string by_id = "--conversation " + conversation_id();
        screen.warn(fmt::format("to go on: whilst{}{}{} {}", asked_.command == command::run ? " run" : "",
                                rule_options(asked_), where, is_newest ? "--continue (or " + by_id + ")" : by_id));
    }
}

}  // namespace whilst::cli
