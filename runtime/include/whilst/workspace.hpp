#pragma once

#include <whilst/hook.hpp>
#include <whilst/policy.hpp>
#include <whilst/supervisor.hpp>

#include <string>
#include <string_view>
#include <vector>

namespace whilst {

/// How soon a message that is sent to a running agent reaches the model.
enum class urgency {
    immediate,  ///< With the next request. It wakes a waiting loop.
    deferred,   ///< After the next event that is not quiet, or at once if no job is pending.
    interrupt,  ///< Now: the request, the running call and every job are stopped first.
};

/// Something that happened in the host, for the model to read as a `runtime_event`.
struct host_event {
    std::string kind{};
    json::object fields{};
    /// An event with an id that the conversation has seen is dropped. Empty makes a new id.
    std::string id{};
    bool quiet = false;  ///< It goes with the next request, but is no reason to make one.
};

/// The user's words, from outside the agent that has the conversation.
struct user_message {
    std::string text{};
    urgency when = urgency::immediate;
    std::string key{};  ///< A second message with the same key is dropped. May be empty.
};

/// What a workspace keeps of the logs that may expire. The oldest go first.
struct log_budget {
    duration max_age = std::chrono::days(14);  ///< Counted from the job's end. It holds for other files too.
    std::uint64_t max_bytes = std::uint64_t{1} << 30U;

    bool operator==(const log_budget&) const = default;
};

struct prune_options {
    log_budget budget{};
    bool records_too = false;  ///< A job that expires loses its record as well as its log.
};

struct prune_report {
    std::size_t logs = 0;
    std::uint64_t log_bytes = 0;
    std::size_t records = 0;
    std::size_t drafts = 0;
    std::size_t other_files = 0;  ///< Such as pictures and temporary files.
    /// What was kept although it may have been due, by cause.
    std::size_t running = 0;
    std::size_t undelivered = 0;
    std::size_t unreadable = 0;
};

/// Removes those of one feature's files that have been unused for `max_age`, and gives their number. It should yield.
/// What it throws is reported as a problem.
using sweeper = std::function<awaitable<std::size_t>(const storage& place, duration max_age)>;

/// Without an `on_problem`, each agent's observer is told of problems.
struct workspace_options : supervisor_options {
    whilst::policy policy = default_policy;
    /// Optional: told of each decision on a call. If it throws, the call does not run.
    std::function<void(const decision&)> audit{};
    std::vector<hook> hooks{};
    /// The mode and the sandbox. Null leaves everything to `policy`, and confines nothing.
    std::shared_ptr<whilst::confinement> confinement{};
    /// Applied as logs grow, and once an hour otherwise, whilst any guest is at work. Empty expires nothing.
    std::optional<whilst::log_budget> log_budget = whilst::log_budget{};
    std::vector<sweeper> sweepers{};
};

class workspace_state;

/// The owner of one folder's stored state, jobs, rules, hooks, processes and expiry. Agents and tool servers are its
/// guests: each has a working folder and a supervisor of its own, and hears only of its own jobs.
///
/// Copies are the same workspace. Its operations follow the same rules as an agent's.
class workspace {
public:
    /// Writes nothing and starts nothing. Throws `invalid_configuration` or `storage_error`.
    workspace(const asio::any_io_executor& executor, workspace_options options);

    const asio::any_io_executor& get_executor() const noexcept;
    /// With its storage resolved.
    const workspace_options& options() const;
    /// Its scope is the whole workspace.
    supervisor& jobs() const;

    /// Put a message or an event in a conversation's inbox, and sync it. Whichever process has the conversation is
    /// woken, and otherwise the next run reads it. `conversation` is as for `find_conversation`, or is the job's id of
    /// a subagent that has begun and not ended. They throw `conversation_not_found`, `invalid_arguments`, `inbox_full`
    /// or `storage_error`.
    void send(std::string_view conversation, user_message message) const;
    void post(std::string_view conversation, host_event event) const;

    /// Applies `log_budget` if that is due. For a program that may exit before a guest has had it done.
    template <typename Token = asio::use_awaitable_t<>>
    auto async_expire(Token&& token = {}) const {
        return detail::launch(get_executor(), expire(state_), std::forward<Token>(token));
    }

    /// Applies a budget now, and gives a `prune_report`. Fails with `storage_error`.
    template <typename Token = asio::use_awaitable_t<>>
    auto async_prune(prune_options options, Token&& token = {}) const {
        return detail::launch(get_executor(), prune(state_, options), std::forward<Token>(token));
    }

    /// Close the guests first. This deals with any work that is left as `mode` says, and waits for the workspace's own
    /// processes. It cannot be cancelled, and may be called again.
    template <typename Token = asio::use_awaitable_t<>>
    auto async_close(close_mode mode = close_mode::cancel, Token&& token = {}) const {
        return detail::launch(get_executor(), close(state_, mode), std::forward<Token>(token), detail::cancellable::no);
    }

private:
    friend class guest;
    using state = std::shared_ptr<workspace_state>;

    static awaitable<void> expire(state self);
    static awaitable<prune_report> prune(state self, prune_options options);
    static awaitable<void> close(state self, close_mode mode);

    state state_;
};

/// The value of `agent_options::conversation` that goes on with the workspace's newest conversation.
inline constexpr const char* newest_conversation = "newest";

/// The id of the conversation that `name` stands for: an id, the start of one, or `newest_conversation`.
/// Throws `conversation_not_found`, which names the workspace if the conversation is another's.
std::string find_conversation(const storage& given, std::string_view name);

/// False for a conversation whose first message has yet to be stored.
bool has_conversation(const storage& place, std::string_view id);

struct conversation_summary {
    std::string id;
    std::int64_t modified_at = 0;  ///< Milliseconds since the Unix epoch.
    bool in_use = false;           ///< A live agent holds it.
    bool unfinished = false;       ///< The model has yet to answer, or to be given a result or a message.
    bool stopped = false;          ///< The user stopped its last turn.
    std::size_t messages = 0;
    std::size_t jobs = 0;
    std::vector<std::string> undelivered_jobs;  ///< The handles of those whose end the model has yet to hear of.
    std::string first_prompt;                   ///< Up to 1,000 bytes of it.
    std::optional<whilst::mode> mode{};         ///< The one that it was last in, if its agent had any.
};

/// These only look: they take no lock and write nothing. They yield about every millisecond.
///
/// Newest first, and without the one whose id is `except`. Unusable files are reported and left out.
awaitable<std::vector<conversation_summary>> list_conversations(storage place, problem_handler on_problem,
                                                                std::string except = {});

/// `name` is as for `find_conversation`. Also throws `damaged_file`, `newer_format` or `storage_error`.
awaitable<conversation_summary> describe_conversation(storage place, std::string name);

struct transcript {
    conversation_summary summary;
    /// Each has `role`, `at` and `text`. A user's has `from`: `person`, `event` or `runtime`. The model's may have
    /// `calls`. A tool's has `call_id` and `is_error`.
    json::array messages;
};

/// It fails as `describe_conversation` does.
awaitable<transcript> read_conversation(storage place, std::string name);

/// Waits, for a second at most, until no process holds that conversation. An agent that was killed whilst starting a
/// child leaves its lock with that child for an instant, so call this before going on after a crash.
awaitable<void> await_conversation_release(storage place, std::string name,
                                           std::shared_ptr<clock> timer = real_clock());

}  // namespace whilst
