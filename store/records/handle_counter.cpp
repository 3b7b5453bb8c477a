#include "store/records/handle_counter.hpp"

#include "store/base/fields.hpp"
#include "store/base/files.hpp"
#include "store/base/ids.hpp"
#include "store/records/job_index.hpp"

#include <algorithm>

namespace whilst::store {
namespace {

constexpr int counter_format = 1;
constexpr std::size_t counter_digits = 20;
constexpr std::size_t largest_counter_file = 4096;

std::string counter_line(std::uint64_t last) {
    const std::string digits = std::to_string(last);
    return R"({"format":)" + std::to_string(counter_format) + R"(,"last":)" +
           std::string(counter_digits - digits.size(), ' ') + digits + "}\n";
}

}  // namespace

handle_counter::handle_counter(std::shared_ptr<file_system> files, const path& state_folder, job_store jobs,
                               std::function<void(std::string_view)> on_problem)
    : files_(std::move(files)),
      name_(state_folder / "handles.json"),
      jobs_(std::move(jobs)),
      on_problem_(std::move(on_problem)) {}

void handle_counter::open() {
    const path folder = name_.parent_path();
    const path highest = make_folders(*files_, folder);
    auto opened = create_file(*files_, name_);
    if (opened->size() == 0) sync_folders(*files_, folder, std::min(highest, folder.parent_path()));
    file_ = std::move(opened);
}

std::optional<std::string> handle_counter::try_next(const std::function<void(std::uint64_t)>& before_giving) {
    if (!file_ || !file_->has_its_name()) open();
    if (!file_->try_lock()) return std::nullopt;
    const auto unlock = [](file* locked) { locked->unlock(); };
    const std::unique_ptr<file, decltype(unlock)> guard(file_.get());

    last_given_ = std::max(last_given_, read_last()) + 1;
    if (before_giving) before_giving(last_given_);
    unsynced_ = true;
    file_->write(0, counter_line(last_given_));
    sync_failure_.clear();
    return format_handle(last_given_);
}

std::uint64_t handle_counter::last() const {
    try {
        const auto text = read_file(*files_, name_, largest_counter_file);
        if (text) return field<std::uint64_t>(parse_object(*text), "last");
    } catch (const error& failure) {
        if (failure.code() != errc::damaged_file) throw;
    }
    return highest_stored();
}

std::uint64_t handle_counter::read_last() {
    const std::string text = file_->read(0, largest_counter_file);
    if (text.empty()) return highest_stored();
    try {
        const auto stored = parse_object(text);
        check_format(stored, counter_format);
        const auto last = field<std::uint64_t>(stored, "last");
        if (text.size() > counter_line(last).size()) file_->truncate(counter_line(last).size());
        return last;
    } catch (const error& failure) {
        if (failure.code() != errc::damaged_file) blame(name_);
        const path aside = name_.native() + ".damaged";
        replace_file(*files_, aside, text);
        on_problem_("cannot use " + name_.native() + ": " + failure.what() + "; it is set aside as " + aside.native());
    }
    file_->truncate(0);
    return highest_stored();
}

std::uint64_t handle_counter::highest_stored() const {
    std::uint64_t highest = 0;
    for (const std::string& name : files_->list(jobs_.records_folder())) {
        const auto id = id_in_name(name, ".json");
        const auto read = [&] {
            highest = std::max(highest, parse_handle(jobs_.load(id.value()).value_or(job_record{}).handle).value_or(0));
        };
        if (const auto failure = id ? try_to(read) : std::nullopt) on_problem_(failure->what());
    }
    // A job that is being submitted, or has been pruned, has a row but no record.
    constexpr std::uint64_t rows_at_once = 4096;
    const job_index index(files_, name_.parent_path());
    for (std::optional<std::uint64_t> before; std::exchange(before, highest) != highest;) {
        index.each_row(highest + rows_at_once, highest + 1, [&](const index_row& row) {
            highest = row.number;
            return false;
        });
    }
    return highest;
}

void handle_counter::sync() {
    if (!unsynced_) return;
    // Linux gives up on the pages of a failed sync, so a second one would succeed without writing them.
    if (!sync_failure_.empty()) throw error(errc::storage_error, sync_failure_);
    try {
        file_->sync();
    } catch (const error& failure) {
        sync_failure_ = failure.what();
        throw;
    }
    unsynced_ = false;
}

}  // namespace whilst::store
