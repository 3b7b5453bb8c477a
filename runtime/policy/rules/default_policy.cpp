#include "store/base/paths.hpp"

#include <whilst/policy.hpp>

namespace whilst {
namespace {

bool is_env_file(std::string_view path) {
    const std::string_view name = last_component(path);
    const bool is_sample = name.ends_with(".example") || name.ends_with(".sample") || name.ends_with(".template");
    return (name.ends_with(".env") || name.starts_with(".env.") || name.starts_with(".envrc")) && !is_sample;
}

}  // namespace

ruling default_policy(const action& attempt) {
    const bool harmless =
        attempt.effect == effect::none || (attempt.effect == effect::reads && !is_env_file(attempt.subject));
    return {harmless ? permission::allow : permission::ask};
}

}  // namespace whilst
