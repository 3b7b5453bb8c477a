#include "runtime/async/semaphore.hpp"
#include "runtime/executors/slurm/cluster_files.hpp"
#include "runtime/linux/system.hpp"
#include "runtime/policy/shell/script.hpp"
#include "runtime/process/keeper_execution.hpp"
#include "runtime/process/keeper_image.hpp"
#include "store/base/ids.hpp"
#include "store/base/json_fields.hpp"
#include "store/base/masked_json.hpp"
#include "store/base/strings.hpp"

#include <whilst/rules.hpp>
#include <whilst/slurm.hpp>

#include <boost/algorithm/string/replace.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>
#include <re2/re2.h>

namespace whilst {
namespace {

using slurm::cluster_files;

constexpr std::size_t most_submitting = 4;
// Each waits in the buffer of the follower's socket.
constexpr std::size_t most_connecting = 16;

// The follower has a descriptor for each job. It is run from its own keeper's program, so no disk is needed.
awaitable<void> run_follower(processes helpers, std::string state_folder, store::descriptor socket) {
    helper_spec spec{
        .script = fmt::format("ulimit -Sn hard; exec {} follow {}", os::parent_program, shell_word(state_folder)),
        .timeout = std::nullopt,
        .streams = std::array{socket.get(), socket.get()},
        .keeps_leftovers = false};
    co_await helpers.async_run(std::move(spec));
}

/// Submits jobs, and leaves all else to the follower, which stands in for their keepers.
class slurm_executor final : public durable_executor {
public:
    slurm_executor(const asio::any_io_executor& executor, supervisor_options options,
                   std::vector<std::string> arguments)
        : options_(std::move(options)),
          arguments_(std::move(arguments)),
          submitting_(executor, most_submitting),
          connecting_(executor, most_connecting),
          followers_(executor) {}

    std::string type() const override { return "slurm"; }
    bool has_queue() const override { return true; }
    bool takes_slots() const override { return false; }
    void open(const processes& helpers) override { helpers_ = helpers; }

    awaitable<std::unique_ptr<durable_execution>> launch(const job_record& given) override {
        if (given.handle.empty() || given.spec.service || given.spec.bash.interactive)
            throw error(errc::invalid_arguments,
                        "a cluster takes only jobs that end by themselves and need no terminal");
        job_record job = given;
        job.queued = true;
        auto permit = submitting_.request();
        co_await permit.wait();
        auto link = connect(slurm::follow_request);
        co_await submit(job);
        try {
            co_await link->open(order_to_follow(job));
        } catch (const error&) {
            // The job is on its way, so its caller must get it. Waiting then fails, and the job is probed.
        }
        co_return link;
    }

    awaitable<probe_result> probe(const job_record& job) override {
        auto permit = connecting_.request();
        co_await permit.wait();
        const auto link = connect(slurm::probe_request);
        keeper::message answer;
        try {
            answer = co_await link->request(order_to_follow(job));
        } catch (const error& failure) {
            if (failure.code() != errc::background_job_state) throw;
            throw error(errc::storage_error, "the process that reads " + state_folder() + " does not answer");
        }
        const std::string& stored = std::get<keeper::msg::reply>(answer).payload;
        if (stored.empty()) co_return probe_result{probe_result::state::gone};
        const job_record found = parse_job_record(store::parse_object(stored));
        co_return probe_result{found.end ? probe_result::state::ended : probe_result::state::running, found};
    }

    awaitable<std::unique_ptr<durable_execution>> attach(const job_record& job, bool /*as_owner*/) override {
        auto permit = connecting_.request();
        co_await permit.wait();
        auto link = connect(slurm::follow_request);
        co_await link->open(order_to_follow(job));
        co_return link;
    }

    job_placement placement_of(const job_record& job) const override {
        const auto noted = [&job](const char* key) { return std::string(string_of(field(job.locator, key))); };
        job_placement found{.machine = noted("node"), .awaited = "a node"};
        if (const std::string why = noted("reason"); !why.empty() && why != "None") found.awaited += ": " + why;
        if (const std::string id = noted("slurm_id"); !id.empty()) found.facts.emplace_back("Slurm id", id);
        return found;
    }

    awaitable<void> close() override {
        follower_ = {};
        co_await followers_.stop();
    }

private:
    const std::string& state_folder() const { return options_.storage.state_folder().native(); }

    /// Starts a follower if there is none. If that fails or takes no more, the connection is found closed.
    std::unique_ptr<keeper_execution> connect(std::string_view request) {
        auto [ours, theirs] = keeper::make_socket_pair(SOCK_STREAM);
        if (!os::send_with_descriptor(follower_.get(), request, theirs.get()) && errno != EAGAIN) {
            store::descriptor its_end;
            std::tie(follower_, its_end) = keeper::make_socket_pair(SOCK_SEQPACKET);
            os::send_with_descriptor(follower_.get(), request, theirs.get());
            followers_.spawn(run_follower(helpers_.value(), state_folder(), std::move(its_end)));
        }
        return std::make_unique<keeper_execution>(helpers_->get_executor(), std::move(ours), options_.clock);
    }

    std::optional<keeper::message> order_to_follow(const job_record& job) const {
        return keeper::msg::start{.job = job, .secrets = options_.secrets};
    }

    awaitable<void> submit(const job_record& job) {
        const cluster_files files(state_folder(), job.id(), options_.storage.files);
        const std::string program = shell_word(shared_keeper().native());
        const auto submitting = files.lock("submitting");
        files.write("batch", fmt::format("#!/bin/sh\nexec {} node <<'END'\n{}\nEND\n", program, order_for_node(job)),
                    store::durability::whole);
        files.records.create({files.records.open_log(job.id())}, job);
        files.records.update({}, job, store::durability::synced);

        helper_spec spec{.script = submission(job, files, "")};
        if (!job.spec.after.empty()) {
            // Slurm's own dependencies would run the job if the failed one had been forgotten.
            const std::string later = spec.script + " 2>" + shell_word(files.name("out").native());
            spec.script = fmt::format("{} && {} submit {} {} {}", submission(job, files, "--test-only"), program,
                                      shell_word(state_folder()), job.id(), shell_word(later));
        }
        helper_result sent{.status = job_status::failed};
        try {
            sent = co_await helpers_->async_run(std::move(spec));
        } catch (const error& failure) {
            sent.errors = failure.what();
        }
        // After a failure, Slurm may have the job all the same. The claim settles that.
        if (!sent.succeeded() && files.claim("host")) {
            files.records.remove(job.id());
            files.clear_up();
            throw error(errc::shell_start_failed, "the job was not submitted: " + text::one_line(sent.errors));
        }
        // If this fails, the follower writes it.
        if (job.spec.after.empty()) try_to([&] { files.write("sent", std::to_string(unix_time())); });
    }

    /// Named by its content, so that a queued job keeps its own through an upgrade.
    std::filesystem::path shared_keeper() {
        if (!options_.processes.keeper.empty()) return options_.processes.keeper;
        const auto folder = options_.storage.state_folder() / "cluster";
        if (keeper_.empty()) keeper_ = folder / ("keeper-" + store::derived_uuid(keeper_image()));
        store::file_system& files = *options_.storage.files;
        if (files.status(keeper_)) return keeper_;
        store::make_folders(files, folder);
        const auto draft = folder / store::random_uuid();
        store::replace_file(files, draft, keeper_image(), store::durability::whole);
        permissions(draft, std::filesystem::perms::owner_all);
        files.rename(draft, keeper_);
        return keeper_;
    }

    std::string order_for_node(const job_record& job) const {
        const slurm::node_order order{job,
                                      shell_syntax::script_for(job.spec.command),
                                      job.spec.folder,
                                      state_folder(),
                                      options_.processes.max_log_bytes,
                                      options_.processes.stall_after.count()};
        return json::serialize(masked(store::to_object(order), options_.secrets));
    }

    std::string submission(const job_record& job, const cluster_files& files, std::string_view extra) const {
        std::string line = "unset SBATCH_ARRAY_INX SBATCH_WAIT SBATCH_CLUSTERS; sbatch";
        // Slurm's limit only backs up the keeper's deadline. A long one could exceed the partition's.
        if (job.spec.timeout && *job.spec.timeout < std::chrono::hours(24))
            line += fmt::format(" --time={}", std::chrono::ceil<std::chrono::minutes>(*job.spec.timeout).count() + 1);
        for (const std::string& word : arguments_) line += ' ' + shell_word(word);
        return fmt::format(
            "{0} {1} --parsable --no-requeue --chdir=/ --job-name=whilst-{2} --output={3} --error={3} {4}", line, extra,
            job.id(), shell_word(boost::replace_all_copy(files.name("out").native(), "%", "%%")),
            shell_word(files.name("batch").native()));
    }

    supervisor_options options_;
    std::vector<std::string> arguments_;
    std::optional<processes> helpers_;
    semaphore submitting_;
    semaphore connecting_;
    task_group followers_;
    store::descriptor follower_;
    std::filesystem::path keeper_;
};

}  // namespace

void check_slurm_arguments(std::span<const std::string> arguments) {
    for (const std::string& word : arguments) {
        // A first word that is no option would be taken for the script.
        if (!arguments.front().starts_with('-') ||
            RE2::FullMatch(word, "--(array|wrap|wait|clusters?|requeue|test-only)(=.*)?|-[aMW].*|--"))
            throw error(errc::invalid_configuration, "sbatch cannot be given " + word + " here");
    }
}

std::shared_ptr<durable_executor> make_slurm_executor(const asio::any_io_executor& executor,
                                                      const supervisor_options& options,
                                                      std::vector<std::string> arguments) {
    check_slurm_arguments(arguments);
    const supervisor_options kept{.storage = options.storage.resolved(),
                                  .processes = options.processes,
                                  .clock = options.clock,
                                  .secrets = options.secrets};
    return std::make_shared<slurm_executor>(executor, kept, std::move(arguments));
}

}  // namespace whilst
