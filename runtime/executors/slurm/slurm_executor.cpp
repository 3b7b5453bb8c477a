#include "runtime/executors/slurm/cluster_job.hpp"
#include "runtime/policy/shell/script.hpp"
#include "runtime/process/keeper_image.hpp"
#include "store/base/ids.hpp"
#include "store/records/job_store.hpp"

#include <whilst/error.hpp>
#include <whilst/rules.hpp>
#include <whilst/slurm.hpp>
#include <whilst/text.hpp>

#include <boost/algorithm/string/replace.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>
#include <re2/re2.h>

namespace whilst {
namespace {

class slurm_executor final : public durable_executor {
public:
    slurm_executor(const asio::any_io_executor& executor, const supervisor_options& options,
                   std::vector<std::string> arguments)
        : executor_(executor),
          options_{.storage = options.storage.resolved(),
                   .processes = options.processes,
                   .clock = options.clock,
                   .secrets = options.secrets},
          arguments_(std::move(arguments)) {}

    std::string type() const override { return "slurm"; }
    bool has_queue() const override { return true; }
    bool takes_slots() const override { return false; }

    awaitable<std::unique_ptr<durable_execution>> launch(const job_record& given) override {
        if (given.handle.empty() || given.spec.service || given.spec.bash.interactive)
            throw error(errc::invalid_arguments,
                        "a cluster takes only jobs that end by themselves and need no terminal");
        job_record job = given;
        job.queued = true;
        const cluster_files files(options_.storage.files, options_.storage.state_folder(), job.id());
        const std::string program = shell_word(shared_keeper().native());
        const auto submitting = files.lock("submitting");
        files.write("batch", fmt::format("#!/bin/sh\nexec {} node <<'END'\n{}\nEND\n", program, order_for(job)),
                    store::durability::whole);
        files.records.create({files.records.open_log(job.id())}, job);
        files.records.update({}, job, store::durability::synced);

        std::string script = submission(job, files, "");
        if (!job.spec.after.empty()) {
            // Slurm's own dependencies would run it if the failed job had been forgotten.
            const std::string later = script + " >/dev/null 2>" + shell_word(files.name("out").native());
            script = fmt::format("{} && {} submit {} {} {}", submission(job, files, "--test-only"), program,
                                 shell_word(options_.storage.state_folder().native()), job.id(), shell_word(later));
        }
        helper_result sent{.status = job_status::failed};
        try {
            sent = co_await slurm().run(std::move(script));
        } catch (const error& failure) {
            sent.errors = failure.what();
        }
        // It may have been queued all the same. The claim settles that.
        if (sent.status != job_status::completed && files.claim("host")) {
            files.records.remove(job.id());
            files.clear_up();
            throw error(errc::shell_start_failed,
                        "the job was not submitted: " + boost::replace_all_copy(sent.errors, "\n", "; "));
        }
        try {
            if (job.spec.after.empty()) files.write("sent", std::to_string(unix_time()));
        } catch (const error&) {
            // The job is on its way, so its caller must get it. Whoever looks next writes this.
        }
        co_return std::make_unique<slurm::cluster_job>(executor_, slurm(), options_, std::move(job));
    }

    awaitable<probe_result> probe(const job_record& job) override {
        probe_result result{probe_result::state::gone, options_.storage.jobs(options_.secrets).load(job.id())};
        if (!result.record) co_return result;
        slurm::cluster_job found(executor_, slurm(), options_, *result.record);
        result.record = co_await found.look(std::chrono::seconds(10));
        result.found = result.record->end ? probe_result::state::ended : probe_result::state::running;
        co_return result;
    }

    awaitable<std::unique_ptr<durable_execution>> attach(const job_record& job, bool /*as_owner*/) override {
        co_return std::make_unique<slurm::cluster_job>(executor_, slurm(), options_, job);
    }

    void open(const processes& helpers) override { slurm_.emplace(helpers, options_.storage); }

private:
    slurm::controller& slurm() { return slurm_.value(); }

    /// Named by its content, so that a queued job keeps its own through an upgrade.
    std::filesystem::path shared_keeper() {
        if (!options_.processes.keeper.empty()) return options_.processes.keeper;
        const auto folder = options_.storage.state_folder() / "cluster";
        if (keeper_.empty()) keeper_ = folder / ("keeper-" + store::derived_uuid(keeper_image()));
        store::file_system& files = *options_.storage.files;
        if (files.status(keeper_)) return keeper_;
        store::make_folders(files, folder);
        const auto draft = folder / store::random_uuid();
        std::ignore = store::replace_file(files, draft, keeper_image(), store::durability::whole);
        permissions(draft, std::filesystem::perms::owner_all);
        files.rename(draft, keeper_);
        return keeper_;
    }

    std::string order_for(const job_record& job) const {
        const json::object order{{"job", to_json(job)},
                                 {"script", shell_syntax::script_for(job.spec.command)},
                                 {"workspace", job.spec.folder},
                                 {"state_folder", options_.storage.state_folder().native()},
                                 {"max_log_bytes", options_.processes.max_log_bytes},
                                 {"stall_after_ms", options_.processes.stall_after.count()}};
        return text::mask(json::serialize(order), options_.secrets);
    }

    std::string submission(const job_record& job, const cluster_files& files, std::string_view extra) const {
        std::string line = "unset SBATCH_ARRAY_INX SBATCH_WAIT SBATCH_CLUSTERS; sbatch";
        // It only backs up the keeper's deadline. A long one could be more than the partition allows.
        if (job.spec.timeout && *job.spec.timeout < std::chrono::hours(24))
            line += fmt::format(" --time={}", std::chrono::ceil<std::chrono::minutes>(*job.spec.timeout).count() + 1);
        for (const std::string& word : arguments_) line += ' ' + shell_word(word);
        return fmt::format(
            "{0} {1} --parsable --no-requeue --chdir=/ --job-name=whilst-{2} --output={3} --error={3} {4}", line, extra,
            job.id(), shell_word(boost::replace_all_copy(files.name("out").native(), "%", "%%")),
            shell_word(files.name("batch").native()));
    }

    asio::any_io_executor executor_;
    supervisor_options options_;
    std::vector<std::string> arguments_;
    std::optional<slurm::controller> slurm_;
    std::filesystem::path keeper_;
};

}  // namespace

std::shared_ptr<durable_executor> make_slurm_executor(const asio::any_io_executor& executor,
                                                      const supervisor_options& options,
                                                      std::vector<std::string> arguments) {
    for (const std::string& word : arguments) {
        // A first word that is no option would be taken for the script.
        if (!arguments.front().starts_with('-') ||
            RE2::FullMatch(word, "--(array|wrap|wait|clusters?|requeue|test-only)(=.*)?|-[aMW].*|--"))
            throw error(errc::invalid_configuration, "sbatch cannot be given " + word + " here");
    }
    return std::make_shared<slurm_executor>(executor, options, std::move(arguments));
}

}  // namespace whilst
