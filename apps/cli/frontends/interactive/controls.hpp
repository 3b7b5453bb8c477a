#pragma once

#include "apps/cli/assembly/assembly.hpp"
#include "apps/cli/frontends/interactive/input_area.hpp"

namespace whilst::cli {

/// What the user can change whilst a conversation goes on: the mode, the model and the files. These throw
/// `whilst::error`.
class controls {
public:
    controls(assembled_agent assembled, input_area& input, console& log);

    /// For the session. Its model is whichever is chosen at each request.
    const agent_options& options() const { return assembled_.options; }
    const std::string& model_name() const { return assembled_.provider.model; }

    /// Takes the workspace's remembered mode or, in a git repository, asks for one. Flags and settings come first.
    awaitable<void> settle_mode();
    /// With no name, these show a menu. The mode is remembered for the workspace.
    awaitable<void> choose_mode(std::string name, bool is_unasked = false);
    awaitable<void> choose_model(std::string name);
    void next_mode() const;
    /// The id of another conversation, or "" if the user chose none.
    awaitable<std::string> choose_conversation(std::string name, std::string current);

    void show_servers() const;
    awaitable<void> undo(supervisor& commands);
    awaitable<void> show_diff(supervisor& commands);

private:
    class switchable_model;

    awaitable<bool> confirm(std::string text, bool otherwise);

    assembled_agent assembled_;
    std::shared_ptr<switchable_model> model_;
    input_area& input_;
    console& log_;
};

}  // namespace whilst::cli
