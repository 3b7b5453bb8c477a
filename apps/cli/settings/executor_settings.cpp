#include "apps/cli/settings/executor_settings.hpp"

#include "apps/cli/settings/settings_node.hpp"

#include <whilst/slurm.hpp>

#include <fmt/ranges.h>

namespace whilst::cli {
namespace {

executor_setting slurm_setting(const settings_node& entry) {
    std::vector<std::string> arguments;
    for (const auto& word : entry["args"].items()) arguments.push_back(word.text());
    const auto make = [arguments](const asio::any_io_executor& executor, const supervisor_options& options) {
        return make_slurm_executor(executor, options, arguments);
    };
    return {entry["description"].text(), fmt::format("sbatch {}", fmt::join(arguments, " ")), make};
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
