#pragma once

#include "apps/cli/settings/settings_file.hpp"

#include <whilst/supervisor.hpp>

namespace whilst::cli {

/// One entry of `executors` in a settings file.
struct executor_setting {
    std::string description;  ///< For the model.
    std::string command;      ///< What it runs for each job, for a person who is to trust it.
    std::function<std::shared_ptr<job_executor>(const asio::any_io_executor&, const supervisor_options&)> make;
};

/// By name. Throws a `usage_error` that gives the place.
std::map<std::string, executor_setting> executors_in(const settings_file& file);

}  // namespace whilst::cli
