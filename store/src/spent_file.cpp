#include <whilst/error.hpp>
#include <whilst/store/spent_file.hpp>

#include <utility>

namespace whilst::store {

spent_file& spent_file::operator=(spent_file other) noexcept {
    files_.swap(other.files_);
    name_.swap(other.name_);
    return *this;
}

spent_file::~spent_file() {
    try {
        if (files_) files_->remove(name_);
    } catch (const std::exception&) {
        // Expiry removes the drafts that are left.
    }
}

bool spent_file::rewrite_as(const path& name, std::string_view bytes) {
    if (!files_) return false;
    try {
        files_->rename(name_, name);
    } catch (const error&) {
        return false;
    }
    const auto files = std::exchange(files_, nullptr);
    const auto opened = files->open(name, open_mode::update);
    if (!opened || !opened->try_monopolise()) {
        files->remove(name);
        return false;
    }
    opened->write(0, bytes);
    if (opened->size() > bytes.size()) opened->truncate(bytes.size());
    opened->sync();
    return true;
}

}  // namespace whilst::store
