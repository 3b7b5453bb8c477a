#include "runtime/upgrade/format_1_executor.hpp"

#include "runtime/linux/system.hpp"
#include "store/records/job_store.hpp"
#include "store/upgrade/old_entries.hpp"
#include "store/upgrade/workspace_import.hpp"

#include <whilst/async.hpp>
#include <whilst/error.hpp>

namespace whilst {
namespace {

constexpr duration import_patience = std::chrono::minutes(2);
constexpr duration import_retry{10};

store::workspace_import import_into(const supervisor_options& options) {
    const storage& place = options.storage;
    return {place.files, place.workspace, place.state_folder(), [&options](std::string_view problem) {
                if (options.on_problem) options.on_problem(problem);
            }};
}

/// Never attaches, so a job that a keeper of format 1 still runs is probed until its end can be imported.
class format_1_follower : public durable_executor {
public:
    explicit format_1_follower(const supervisor_options& options) : options_(options) {}

    std::string type() const override { return store::upgrade::format_1_executor; }

    awaitable<std::unique_ptr<durable_execution>> launch(const job_record& /*job*/) override {
        throw error(errc::invalid_arguments, "no job starts in format 1");
    }

    // The keeper writes its end before it lets go, so the import comes after the look at whether it lives.
    awaitable<probe_result> probe(const job_record& job) override {
        using state = probe_result::state;
        const auto import = import_into(options_);
        const bool is_running = import.origin().is_claimed(job.id());
        // If its log has been deleted, only a knock at its socket shows that it lives. A copy of a workspace could
        // reach that too. The knock has it make its files anew, and an import just then would take half of them for an
        // ended job's.
        if (!is_running && import.has_conversation_of(job) && os::connect_to("whilst/" + job.id()))
            co_return probe_result{state::running};
        const store::job_store jobs = options_.storage.jobs();
        try {
            co_await import_format_1(options_, job.id());
        } catch (const error&) {
            // A later probe, or an earlier copy, may still know.
            if (!is_running && !jobs.load(job.id()).value_or(job).end) throw;
        }
        auto record = jobs.load(job.id());
        co_return probe_result{record && record->end ? state::ended
                               : is_running          ? state::running
                                                     : state::gone,
                               record};
    }

    job_placement placement_of(const job_record& job) const override {
        if (job.end) return {};
        return {.facts = {{"started by", "whilst 0.1.0, which alone can cancel it"}}};
    }

private:
    const supervisor_options& options_;
};

}  // namespace

awaitable<void> import_format_1(const supervisor_options& options, std::string only_id) {
    auto import = import_into(options);
    if (!import.is_needed()) co_return;
    for (duration waited{}; !import.try_begin(only_id); waited += import_retry) {
        if (waited > import_patience) throw error(errc::storage_error, "another process is still importing .whilst/");
        co_await options.clock->sleep(import_retry);
    }
    for (pacer pace; import.step();) {
        if (pace.due()) co_await pace.rest();
    }
}

std::shared_ptr<durable_executor> make_format_1_executor(const supervisor_options& options) {
    return std::make_shared<format_1_follower>(options);
}

}  // namespace whilst
