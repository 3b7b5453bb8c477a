#include "store/state/memory_store.hpp"

#include "store/base/fields.hpp"
#include "store/base/shared_file.hpp"

#include <whilst/text.hpp>

#include <algorithm>

namespace whilst::store {
namespace {

constexpr json_file memory_file{.largest = std::size_t{128} << 10U};
constexpr std::size_t longest_simple_name = 100;

}  // namespace

bool is_simple_name(std::string_view name) {
    return !name.empty() && name.size() <= longest_simple_name && name.front() != '.' &&
           name.find_first_of("/\\\n\t") == std::string_view::npos && text::printable(text::valid_utf8(name)) == name;
}

memory_store::memory_store(std::shared_ptr<file_system> files, const path& state_folder)
    : files_(std::move(files)), folder_(state_folder / "memory") {}

path memory_store::file_of(const std::string& name) const {
    if (!is_simple_name(name)) {
        throw error(errc::invalid_arguments,
                    "name must have 1 to 100 bytes, with no slash or control character and no dot at its start");
    }
    return folder_ / (name + ".json");
}

std::vector<std::string> memory_store::names() const {
    std::vector<std::pair<std::int64_t, std::string>> by_age;
    for (const path entry : files_->list(folder_)) {
        if (entry.extension() != ".json" || !is_simple_name(entry.stem().native())) continue;
        if (const auto found = files_->status(folder_ / entry)) by_age.emplace_back(-found->modified_ns, entry.stem());
    }
    std::ranges::sort(by_age);
    std::vector<std::string> sorted;
    sorted.reserve(by_age.size());
    for (auto& one : by_age) sorted.push_back(std::move(one.second));
    return sorted;
}

std::optional<memory> memory_store::load(const std::string& name) const {
    return memory_file.load(*files_, file_of(name), [&](const auto& stored) {
        return memory{name, field<std::string>(stored, "description"), field<std::string>(stored, "body")};
    });
}

bool memory_store::try_save(const memory& one) const {
    const path name = file_of(one.name);
    if (!one.body.empty()) require_words("description", one.description);
    require_within("description", one.description, longest_description);
    require_within("body", one.body, longest_body);

    const auto lock = try_lock_file(*files_, folder_ / ".lock");
    if (!lock) return false;
    const bool exists = load(one.name).has_value();
    if (one.body.empty()) {
        if (!exists)
            throw error(errc::memory_not_found, "there is no memory " + one.name + " for an empty body to remove");
        files_->remove(name);
        files_->sync_folder(folder_);
        return true;
    }
    if (!exists && names().size() >= most_memories) {
        throw error(errc::memory_capacity, "there are " + std::to_string(most_memories) +
                                               " memories; replace one, or remove one by saving it with an empty body");
    }
    replace_durably(*files_, name, memory_file.encode({{"description", one.description}, {"body", one.body}}));
    return true;
}

}  // namespace whilst::store
