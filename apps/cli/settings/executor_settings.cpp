#include "apps/cli/settings/executor_settings.hpp"

#include "apps/cli/settings/settings_node.hpp"

#include <whilst/error.hpp>
#include <whilst/rules.hpp>
#include <whilst/slurm.hpp>

namespace whilst::cli {
namespace {

executor_setting slurm_setting(const settings_node& entry) {
    std::vector<std::string> arguments;
    std::string command = "sbatch";
    for (const auto& word : entry["args"].items()) command += ' ' + shell_word(arguments.emplace_back(word.text()));
    if (const auto flaw = try_to([&] { check_slurm_arguments(arguments); })) entry["args"].reject(flaw->what());
    const auto make = [arguments](const asio::any_io_executor& executor, const supervisor_options& options) {
        return make_slurm_executor(executor, options, arguments);
    };
    return {entry["description"].text(), command, make};
}

}  // namespace

std::map<std::string, executor_setting> executors_in(const settings_file& file) {
    const settings_node listed(file, "executors");
    std::map<std::string, executor_setting> executors;
    for (const std::string& name : listed.keys()) {
        const settings_node entry = listed[name];
        entry.require_keys_among({"type", "args", "description"});
        if (!is_job_name(name)) entry.reject("a name has only letters, digits, - and _");
        if (!entry["type"].is("slurm")) entry["type"].reject("must be \"slurm\"");
        executors[name] = slurm_setting(entry);
    }
    return executors;
}

}  // namespace whilst::cli
