#pragma once

#include <whilst/bridge.hpp>

#include <exception>
#include <functional>
#include <memory>
#include <string>

/// The host's own face on an agent, in types that need neither Asio. Its callbacks come from inside `bridge::poll`.
class assistant {
public:
    assistant(whilst::bridge& driven, std::function<void(std::string)> on_line);

    /// Runs the agent and closes it.
    void ask(std::string prompt, std::function<void(std::exception_ptr)> on_done);

private:
    struct state;
    whilst::bridge& bridge_;
    std::shared_ptr<state> state_;
};
