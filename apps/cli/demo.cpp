#include "demo.hpp"

#include "approval.hpp"
#include "assembly.hpp"
#include "demo_scenes.hpp"
#include "host.hpp"

#include <cstdlib>
#include <fstream>

namespace whilst::cli {
namespace {

class temporary_folder {
public:
    temporary_folder() {
        auto name = (std::filesystem::temp_directory_path() / "whilst-demo-XXXXXX").string();
        if (::mkdtemp(name.data()) == nullptr) {
            throw std::system_error(errno, std::generic_category(), "cannot make " + name);
        }
        path_ = name;
    }
    temporary_folder(const temporary_folder&) = delete;
    temporary_folder& operator=(const temporary_folder&) = delete;
    ~temporary_folder() {
        std::error_code ignored;
        std::filesystem::remove_all(path_, ignored);
    }

    const std::filesystem::path& path() const { return path_; }

private:
    std::filesystem::path path_;
};

agent_options set_stage(const scene& played, const std::filesystem::path& folder) {
    const auto workspace = folder / "workspace";
    std::filesystem::create_directory(workspace);
    for (const auto& [name, content] : played.files) {
        std::ofstream file(workspace / name);
        if (!(file << content).flush()) throw std::runtime_error("cannot write " + (workspace / name).string());
    }
    auto options = assemble_agent(configuration::load({}, workspace), workspace);
    options.storage.state_home = folder / "state";
    options.model = played.model;
    options.approver = approve_everything;
    return options;
}

awaitable<int> play_scenes(host& program) {
    program.screen().entry(tone::urgent, "[DEMO]",
                           "The model is scripted. The jobs, their output and the times are real.");
    for (const auto make_scene : demo_scenes()) {
        const scene played = make_scene();
        const temporary_folder folder;
        auto options = set_stage(played, folder.path());
        program.screen().entry(tone::urgent, "[USER]", played.prompt);
        const int status = co_await program.perform(std::move(options), played.prompt, workspace_life::temporary);
        if (status != exit_status::done) co_return status;
    }
    co_return exit_status::done;
}

}  // namespace

int play_demo() {
    host program;
    return program.run(play_scenes(program));
}

}  // namespace whilst::cli
