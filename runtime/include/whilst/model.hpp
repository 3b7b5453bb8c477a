#pragma once

#include <whilst/async.hpp>
#include <whilst/error.hpp>

#include <boost/json/value.hpp>

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace whilst {

namespace json = boost::json;

enum class role { user, assistant, tool };

/// How a front end shows a tool's calls. Each says which arguments it reads.
enum class tool_display {
    other,
    command,   ///< `command`.
    read,      ///< It only looks, so a person need not see its result.
    search,    ///< The same, among many files.
    write,     ///< `path` and `content`.
    edit,      ///< `path`, `old_text` and `new_text`.
    plan,      ///< `todos`, each with a `content` and a `status`.
    subagent,  ///< `description`.
    jobs,      ///< Its result is JSON about a job, or about several under `jobs`.
};

struct tool_call {
    std::string id{};  ///< Never empty, but some providers repeat ids between replies.
    std::string name{};
    std::string arguments{};                     ///< As the model wrote them, so not always JSON.
    tool_display display = tool_display::other;  ///< Its tool's, in what an observer is given. It is not stored.
};

/// What a provider wants back with an assistant message, such as reasoning and signatures. Only it reads `data`.
struct provider_state {
    std::string provider{};
    json::value data{};
    /// Compaction has rewritten what came before, so state that is signed together with that is no longer valid.
    bool prefix_changed = false;
};

/// A part of a message that is not text. See `store_picture`.
struct picture {
    std::string media_type{};
    std::string file{};  ///< Absolute.
};

struct message {
    whilst::role role = role::user;
    std::string text{};
    std::vector<tool_call> calls{};   ///< Of an assistant message.
    provider_state state{};           ///< Of an assistant message.
    std::string call_id{};            ///< The call that a tool message answers.
    bool is_error = false;            ///< Of a tool message.
    std::vector<picture> pictures{};  ///< They follow the text.
};

/// A message never changes once it is in a history, so its address identifies it to a cache.
using message_ptr = std::shared_ptr<const message>;

/// A tool as a model sees it.
struct tool_spec {
    std::string name{};
    std::string description{};
    json::object parameters{};  ///< A JSON Schema for an object.
};

struct token_usage {
    std::uint64_t input = 0;  ///< The whole prompt, cached parts included.
    std::uint64_t output = 0;
    std::uint64_t cache_read = 0;
    std::uint64_t cache_write = 0;
    std::optional<double> cost_usd{};  ///< Of the requests whose cost is known, if there are any.

    token_usage& operator+=(const token_usage& more) {
        return *this = {input + more.input, output + more.output, cache_read + more.cache_read,
                        cache_write + more.cache_write,
                        more.cost_usd ? cost_usd.value_or(0) + *more.cost_usd : cost_usd};
    }
};

/// A failure that would have been retried, had no call been reported.
struct breakage {
    unsigned failures = 0;              ///< In a row, with this one.
    std::chrono::milliseconds delay{};  ///< How long the next request should wait.
    unsigned overloads = 0;             ///< How many of the latest failures said that the model is overloaded.
};

/// What it views stays valid and unchanged until the reply is complete.
struct model_request {
    std::string_view system{};
    std::span<const tool_spec> tools{};
    std::span<const message_ptr> messages{};
    /// Given each piece of the answer's text as it arrives.
    std::function<void(std::string_view)> on_text = [](std::string_view) {};
    /// Called with a line for the user, which says that the attempt failed and will be made again. Its text so far is
    /// void.
    std::function<void(std::string_view)> on_retry = [](std::string_view) {};
    /// Given each piece of the reasoning, where the provider shows it.
    std::function<void(std::string_view)> on_reasoning = [](std::string_view) {};
    /// Called with a line for the user about a change to the request that they would not expect.
    std::function<void(std::string_view)> on_notice = [](std::string_view) {};

    std::string_view conversation_id{};  ///< Lets the provider find its cache. May be empty.
    bool may_idle = false;               ///< Jobs are pending, so the next request may be a long while off.

    /// Set only for a model that `reports_calls`. It is given each call, in order, once its arguments are whole and
    /// the next has begun, and the call may then run at once. Text that follows a call goes to `on_text` after it.
    /// The state is what must go back if the reply ends here: a list continues the earlier calls' lists, and anything
    /// else replaces what they gave. After the first call there is no retry, only a `broken` reply or a failure.
    std::function<void(tool_call, provider_state)> on_call{};
    breakage last_breakage{};  ///< The last reply's `broken`, if it had that.
};

struct model_reply {
    whilst::message message{.role = role::assistant};
    bool cut_short = false;  ///< The reply reached its length limit, so no more of its calls may start.
    token_usage usage{};
    /// The provider's reason for ending the reply, unless that is known to be an ordinary one.
    std::string unknown_ending{};
    std::optional<breakage> broken{};  ///< If set, the reply is no more than what `on_call` was given.
};

class model {
public:
    virtual ~model() = default;

    /// Asks for one reply. Cancellable at any point. A failure is a `whilst::error` with the provider's words, whose
    /// code is `context_overflow` if the request was too long and `model_failed` otherwise.
    virtual awaitable<model_reply> complete(const model_request& request) = 0;

    /// The context window in tokens, as far as the provider has made it known. Otherwise 0.
    virtual std::size_t window() const { return 0; }

    /// Asks the provider for the window. Cancellable. If it does not say, nothing changes.
    virtual awaitable<void> look_up_window() { co_return; }

    /// Whether it wants `model_request::on_call`. A model that wraps another, and retries or edits its replies, does
    /// not.
    virtual bool reports_calls() const { return false; }

    /// How long the provider will cache `request`, if one with `may_idle` would buy longer. Otherwise nothing.
    virtual std::optional<std::chrono::milliseconds> short_cache_for(const model_request& /*request*/) const {
        return std::nullopt;
    }
};

/// A model that plays a script, one step a request, for demonstrations and tests. Past its end it answers "done".
class scripted_model : public model {
public:
    using step = std::function<awaitable<model_reply>(const model_request&)>;

    scripted_model& say(std::string text);
    /// A call without an id is given one.
    scripted_model& call(std::vector<tool_call> calls, std::string text = {});
    /// A step that may look at the request, report calls, wait or fail.
    scripted_model& then(step next);

    awaitable<model_reply> complete(const model_request& request) override;
    bool reports_calls() const override { return true; }

    std::size_t request_count() const { return request_count_; }
    const std::vector<message_ptr>& last_request() const { return last_request_; }

private:
    std::deque<step> steps_;
    std::vector<message_ptr> last_request_;
    std::size_t request_count_ = 0;
};

}  // namespace whilst
