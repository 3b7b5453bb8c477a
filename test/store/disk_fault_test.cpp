#include "store/base/files.hpp"
#include "store/base/ids.hpp"
#include "store/records/handle_counter.hpp"
#include "store/records/output_log.hpp"
#include "test/support/faulty_file_system.hpp"
#include "test/support/loop.hpp"
#include "test/support/scratch.hpp"

#include <doctest/doctest.h>

namespace whilst::test {
namespace {

using disk_pointer = faulty_file_system::pointer;

/// Whether `step` worked. If not, its error must name the file and the cause.
bool works(const std::function<void()>& step) {
    const error failure = error_from(step);
    if (failure.code().empty()) return true;
    CHECK(failure.code() == "storage_error");
    CHECK(contains(failure.what(), " /"));
    CHECK((contains(failure.what(), "No space") || contains(failure.what(), "Input/output")));
    return false;
}

/// One job of no conversation, which only its record can vouch for.
struct kept_job {
    explicit kept_job(const std::string& name)
        : record{.spec = {.command = name, .id = store::derived_uuid(name)}, .handle = "bg_0001"} {}

    void play(const disk_pointer& files) {
        const store::job_store jobs(files, "/project");
        std::optional<store::job_claim> claim;
        started = works([&] { jobs.create(claim.emplace(jobs.try_claim(record.id()).value()), record); });
        if (!started) return;

        store::output_log log(store::output_log::smallest_cap, [&] { return claim.value().log; });
        log.spill();
        const std::string output = "first\n" + std::string(1500, 'x') + "\nlast\n";
        log.append(output.substr(0, 700));
        log.append(output.substr(700));
        job_record ended = record;
        log.summarise(ended.end.emplace(job_end{.exit_code = 0, .ended_at = 1}), record.output_source(), {});
        CHECK(ended.end->content == output);

        const auto store_end = [&] { jobs.update(claim.value(), ended, store::durability::synced); };
        acknowledged = works(store_end);
        if (!acknowledged) acknowledged = works(store_end);
    }

    void check(const disk_pointer& files) const {
        const store::job_store jobs(files, "/project");
        const auto found = jobs.load(record.id());
        if (!found) {
            CHECK_FALSE(started);
            return;
        }
        if (acknowledged) CHECK(found->status() == job_status::completed);
        const job_record settled = interrupt(jobs);
        CHECK(settled.status() == (found->end ? job_status::completed : job_status::interrupted));
        CHECK(jobs.read_output(settled, 0, 100).value().total == settled.end.value().output_bytes);
        const store::job_store later(files->after_power_cut(), "/project");
        CHECK(later.load(record.id()).value().status() == settled.status());
    }

    /// As whoever finds the job gone does.
    job_record interrupt(const store::job_store& jobs) const {
        job_record late = record;
        late.end = job_end{.status = job_status::interrupted};
        return jobs.update(jobs.try_claim(late.id()).value(), late, store::durability::synced);
    }

    job_record record;
    bool started = false;
    bool acknowledged = false;
};

TEST_CASE("the faulty disk loses what was not synced, and only that") {
    faulty_file_system files({"/a"});
    const auto file = files.open("/a/f", store::open_mode::create);
    file->write(0, "old");
    file->sync();
    CHECK(files.after_power_cut()->peek("/a/f") == std::nullopt);
    files.sync_folder("/a");
    file->write(3, std::string(2000, 'n'));
    files.rename("/a/f", "/a/g");
    CHECK(files.after_power_cut()->peek("/a/f") == "old");
    CHECK(files.after_kill()->peek("/a/g").value().size() == 2003);
    CHECK(files.after_kill()->after_power_cut()->peek("/a/g") == std::nullopt);

    std::set<std::string> outcomes;
    for (unsigned seed = 1; seed < 40; ++seed) outcomes.insert(files.after_power_cut(seed)->peek("/a/g").value_or(""));
    CHECK(outcomes.contains("old"));
    CHECK(std::ranges::any_of(outcomes, [](const auto& one) { return one.find('\0') < one.rfind('n') + 1; }));

    CHECK(file->try_lock());
    CHECK_FALSE(files.open("/a/g", store::open_mode::read)->try_lock());
    CHECK(files.after_kill()->open("/a/g", store::open_mode::read)->try_lock());
}

TEST_CASE("a job's record holds through a fault at any operation") {
    const auto trial = [](const disk_pointer& files, const fault_plan& plan) {
        kept_job first("first");
        first.play(files);
        if (!plan.lasting || !files->has_struck()) CHECK(first.acknowledged == first.started);
        if (!plan.lasting && !first.started) {
            CHECK_FALSE(store::job_store(files, "/project").load(first.record.id()));
        }
        for (const auto& next : aftermaths(*files, plan)) first.check(next);

        // Whatever was left half made must not weaken the next job's record.
        const auto next = files->after_kill();
        kept_job second("second");
        second.play(next);
        CHECK(second.acknowledged);
        second.check(next->after_power_cut());
    };
    CHECK(for_every_fault(faulty_file_system({"/project"}), trial) > 20);
}

TEST_CASE("a fault never lets a later end replace a stored one") {
    const auto start = std::make_shared<faulty_file_system>(std::vector<store::path>{"/project"});
    kept_job job("ended");
    job.play(start);
    for_every_fault(*start, [&](const disk_pointer& files, const fault_plan& plan) {
        job_record winner;
        if (works([&] { winner = job.interrupt({files, "/project"}); }))
            CHECK(winner.status() == job_status::completed);
        for (const auto& next : aftermaths(*files, plan)) job.check(next);
    });
}

/// Takes handles two at a time, as jobs that are submitted together do, and adds those that may be used to `used`.
void use_handles(const disk_pointer& files, std::set<std::string>& used, int pairs) {
    store::handle_counter counter(files, "/state/project", {files, "/project"}, [](std::string_view) {});
    for (int i = 0; i < pairs; ++i) {
        std::vector<std::string> taken;
        for (int j = 0; j < 2; ++j) works([&] { taken.push_back(counter.try_next().value()); });
        for (const auto& handle : taken) {
            if (works([&] { counter.sync(); })) CHECK_MESSAGE(used.insert(handle).second, handle);
        }
    }
}

TEST_CASE("no handle is used twice, whatever operation fails") {
    faulty_file_system start({"/project", "/state"});
    SUBCASE("in a new workspace") {}
    SUBCASE("as the number gains a digit") {
        start = faulty_file_system({"/project", "/state/project"});
        start.put("/state/project/handles.json", R"({"format":1,"last":97})");
    }
    for_every_fault(start, [](const disk_pointer& files, const fault_plan& plan) {
        std::set<std::string> used;
        use_handles(files, used, 2);
        for (const auto& next : aftermaths(*files, plan)) {
            auto all = used;
            use_handles(next, all, 1);
            use_handles(next->after_power_cut(), all, 1);
            CHECK(all.size() == used.size() + 4);
        }
    });
}

}  // namespace
}  // namespace whilst::test
