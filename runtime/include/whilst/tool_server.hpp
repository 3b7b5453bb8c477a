#pragma once

#include <whilst/agent.hpp>

namespace whilst {

/// An agent's tools without its model, for a caller in another program. Its jobs belong to no conversation, and its
/// scope is the workspace. Calls may overlap. Its operations follow the same rules as an agent's.
class tool_server {
public:
    /// As the constructors of `agent`.
    tool_server(const asio::any_io_executor& executor, agent_options options);
    tool_server(const workspace& home, agent_options options);

    struct reply {
        std::string text;
        bool is_error = false;
        std::optional<job_record> started;
    };

    std::span<const tool_spec> tools() const;
    supervisor& jobs();

    /// Gives a `reply`. Cancelling it stops a foreground command, and no job.
    template <typename Token = asio::use_awaitable_t<>>
    auto call(std::string name, json::object arguments, Token&& token = {}) {
        return detail::launch(jobs().get_executor(), serve(state_, std::move(name), std::move(arguments)),
                              std::forward<Token>(token));
    }

    /// Jobs run on, and services stop. It cannot be cancelled.
    template <typename Token = asio::use_awaitable_t<>>
    auto close(Token&& token = {}) {
        return detail::launch(jobs().get_executor(), leave(state_), std::forward<Token>(token),
                              detail::cancellable::no);
    }

private:
    class impl;
    using state = std::shared_ptr<impl>;

    static awaitable<reply> serve(state self, std::string name, json::object arguments);
    static awaitable<void> leave(state self);

    state state_;
};

}  // namespace whilst
