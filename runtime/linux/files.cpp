#include "runtime/linux/system.hpp"

#include <cerrno>
#include <map>

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>

namespace whilst::os {
namespace {

using attributes = std::map<std::string, std::string>;

std::optional<attributes> attributes_of(int file) {
    std::string names(XATTR_LIST_MAX, '\0');
    const auto listed = ::flistxattr(file, names.data(), names.size());
    if (listed < 0) return errno == ENOTSUP ? std::optional(attributes()) : std::nullopt;
    attributes found;
    for (const char* name = names.data(); name < names.data() + listed; name += std::string_view(name).size() + 1) {
        std::string value(XATTR_SIZE_MAX, '\0');
        const auto size = ::fgetxattr(file, name, value.data(), value.size());
        if (size < 0) return std::nullopt;
        found[name] = value.substr(0, static_cast<std::size_t>(size));
    }
    // The kernel works these out from the content.
    found.erase("security.ima");
    found.erase("security.evm");
    return found;
}

}  // namespace

descriptor nameless_file(int folder, unsigned mode) {
    return descriptor(::openat(folder, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, mode));
}

bool link_file(int file, int folder, const char* name) {
    return ::linkat(AT_FDCWD, path_of_descriptor(file).c_str(), folder, name, AT_SYMLINK_FOLLOW) == 0;
}

bool copy_attributes(int from, int to) {
    const auto wanted = attributes_of(from);
    const auto present = attributes_of(to);
    if (!wanted || !present) return false;
    for (const auto& [name, value] : *present) {
        if (!wanted->contains(name) && !name.starts_with("security.") && ::fremovexattr(to, name.c_str()) < 0) {
            return false;
        }
    }
    for (const auto& [name, value] : *wanted) {
        const bool is_there = present->contains(name) && present->at(name) == value;
        if (!is_there && ::fsetxattr(to, name.c_str(), value.data(), value.size(), 0) < 0) return false;
    }
    return true;
}

}  // namespace whilst::os
