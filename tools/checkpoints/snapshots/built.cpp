#include "tools/checkpoints/snapshots/built.hpp"

#include "store/base/strings.hpp"

#include <whilst/tools/checkpoints.hpp>

#include <algorithm>
#include <array>

namespace whilst::tools::checkpointing {
namespace {

constexpr std::array caches{"__pycache__", ".pytest_cache", ".mypy_cache",
                            ".ruff_cache", ".eslintcache",  ".parcel-cache"};
constexpr std::array products{"node_modules", ".venv",       "venv",        ".tox",       ".nox",     "target",
                              "build",        "dist",        "_build",      ".gradle",    ".next",    ".nuxt",
                              ".turbo",       ".svelte-kit", ".cache",      "obj",        "htmlcov",  "CMakeFiles",
                              "coverage",     ".coverage",   ".hypothesis", ".zig-cache", ".DS_Store"};
constexpr std::array product_endings{".egg-info", ".pyc", ".o", ".class", ".gcda", ".gcno", ".tsbuildinfo"};

bool is_product(std::string_view name) {
    return std::ranges::count(products, name) > 0 ||
           std::ranges::any_of(product_endings, [name](const char* ending) { return name.ends_with(ending); });
}

}  // namespace

std::string_view built_part(std::string_view path, bool is_ignored) {
    for (std::string_view rest = path; !rest.empty();) {
        const std::string_view name = text::take_field(rest, '/');
        if (std::ranges::count(caches, name) > 0 || (is_ignored && is_product(name)))
            return path.substr(0, path.size() - rest.size());
    }
    return {};
}

}  // namespace whilst::tools::checkpointing

bool whilst::tools::is_build_cache(std::string_view path) {
    return !checkpointing::built_part(path, false).empty();
}
