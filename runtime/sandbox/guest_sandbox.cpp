#include "runtime/sandbox/guest_sandbox.hpp"

#include "runtime/sandbox/sandbox.hpp"

#include <fmt/format.h>

namespace whilst {

guest_sandbox::guest_sandbox(std::shared_ptr<const confinement> confining, std::shared_ptr<working_folder> workspace,
                             conversation owner)
    : confinement_(std::move(confining)), watch_(std::move(workspace)), owner_(std::move(owner)) {}

std::shared_ptr<const sandbox_rules> guest_sandbox::rules_for(confined how, const std::filesystem::path& folder) {
    if (how != confined::to_work) return confinement_->rules_for(how, folder);
    check();
    auto rules = confinement_->rules_for(how, folder);
    const json::object& seen = watch_.start(confinement_->sandbox().protected_paths(folder));
    if (const json::value* noted = owner_.noted(); noted == nullptr || *noted != seen) owner_.note(seen);
    return rules;
}

void guest_sandbox::throw_if_unavailable(const error& failure) const {
    if (failure.code() != errc::sandbox_unavailable || !confinement_) return;
    confinement_->sandbox().give_up(failure.what());
    throw error(failure.code(), fmt::format("the command was not run, since it cannot be confined: {}. Make the "
                                            "call again, and the user will be asked.",
                                            failure.what()));
}

void guest_sandbox::resume(std::span<const job_record> jobs, bool was_in_command, const std::filesystem::path& folder) {
    const json::value* noted = owner_.noted();
    if (noted == nullptr || !confinement_) return;
    // Neither a foreground command nor one of a subagent's leaves a record to say that it was confined.
    const auto may_be_confined = [](const job_record& job) {
        return job.spec.bash.is_confined || job.spec.kind != shell_kind;
    };
    if (was_in_command || std::ranges::any_of(jobs, may_be_confined))
        watch_.resume(confinement_->sandbox().protected_paths(folder), noted->as_object());
}

void guest_sandbox::on_end(const job_record& job) {
    if (job.spec.bash.is_confined) check();
}

void guest_sandbox::check() {
    if (!watch_.is_watching()) return;
    if (const std::string line = watch_.check(!owner_.is_idle()); !line.empty()) owner_.tell_user(line);
}

}  // namespace whilst
