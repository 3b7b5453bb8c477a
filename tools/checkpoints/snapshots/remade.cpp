#include "tools/checkpoints/snapshots/remade.hpp"

#include "store/base/strings.hpp"

#include <algorithm>
#include <array>

namespace whilst::tools::checkpointing {
namespace {

constexpr std::array caches{"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache",  ".hypothesis",
                            ".coverage",   ".eslintcache",  ".DS_Store",   ".parcel-cache"};
constexpr std::array cache_endings{".pyc", ".tsbuildinfo"};
constexpr std::array products{"node_modules", ".venv",  "venv",    ".tox",       ".nox",     "target",    "build",
                              "dist",         "_build", ".gradle", ".next",      ".nuxt",    ".turbo",    ".svelte-kit",
                              ".cache",       "obj",    "htmlcov", "CMakeFiles", "coverage", ".zig-cache"};
constexpr std::array product_endings{".egg-info", ".o", ".class", ".gcda", ".gcno"};

bool is_among(std::string_view name, const auto& names, const auto& endings) {
    return std::ranges::count(names, name) > 0 ||
           std::ranges::any_of(endings, [name](const char* ending) { return name.ends_with(ending); });
}

}  // namespace

std::string_view remade_part(std::string_view path, bool is_ignored) {
    for (std::string_view rest = path; !rest.empty();) {
        const std::string_view name = text::take_field(rest, '/');
        if (is_among(name, caches, cache_endings) || (is_ignored && is_among(name, products, product_endings)))
            return path.substr(0, path.size() - rest.size());
    }
    return {};
}

}  // namespace whilst::tools::checkpointing
