#include "tools/checkpoints/patch.hpp"

#include "tools/files/diff.hpp"

#include <fmt/format.h>

namespace whilst::tools::checkpointing {
namespace {

constexpr std::size_t longest_patch = 150'000;
constexpr std::uint64_t largest_compared = std::uint64_t{1} << 20U;
// A new environment or a vendored library must not crowd out the few files that were edited.
constexpr std::size_t most_whole_files = 50;

awaitable<std::optional<std::string>> text_of(const entry& side, packs& contents, pacer& pace) {
    if (!side.has_bytes()) co_return "";
    if (!side.has_copy() || side.size > largest_compared) co_return std::nullopt;
    const std::string bytes = co_await contents.read_whole(side.content, pace);
    if (bytes.find('\0') != std::string::npos) co_return std::nullopt;
    co_return side.what == kind::link ? "a link to " + bytes + '\n' : bytes;
}

awaitable<std::string> patch_of_file(const change& one, packs& contents, pacer& pace) {
    const std::string name = text::printable(text::spelled_utf8(one.path));
    std::string patch = fmt::format("--- {}\n+++ {}\n", one.from.has_bytes() ? "a/" + name : "/dev/null",
                                    one.to.has_bytes() ? "b/" + name : "/dev/null");
    if (one.from.what == one.to.what && one.from.mode != one.to.mode)
        patch += fmt::format("[mode {:o} became {:o}]\n", one.from.mode, one.to.mode);
    if (one.from.has_hash() && one.from.hash == one.to.hash) co_return patch;
    const auto before = co_await text_of(one.from, contents, pace);
    const auto after = co_await text_of(one.to, contents, pace);
    if (before && after) co_return patch + files::line_diff(*before, *after);
    co_return patch + fmt::format("[binary or large: {} bytes became {}]\n", one.from.size, one.to.size);
}

}  // namespace

awaitable<std::string> patch_of(std::vector<claim> claims, packs& contents, pacer& pace) {
    std::ranges::stable_sort(claims, {}, &claim::period);
    std::map<std::string, change> net;
    for (const claim& one : claims) {
        if (one.can_be_undone() && !is_build_cache(one.path))
            net.try_emplace(one.path, static_cast<const change&>(one)).first->second.to = one.to;
    }
    std::vector<const change*> files;
    std::map<std::string_view, std::size_t> whole_files;
    const auto top_of = [](std::string_view path) { return path.substr(0, path.find('/') + 1); };
    const auto is_whole = [](const change& one) { return one.from.has_bytes() != one.to.has_bytes(); };
    for (const auto& [path, one] : net) {
        if (is_same(one.from, one.to) || !(one.from.has_bytes() || one.to.has_bytes())) continue;
        files.push_back(&one);
        if (is_whole(one)) ++whole_files[top_of(path)];
    }
    std::string patch;
    std::size_t hidden = 0;
    for (const change* one : files) {
        const bool is_crowded = is_whole(*one) && whole_files[top_of(one->path)] > most_whole_files;
        if (is_crowded || patch.size() > longest_patch) {
            ++hidden;
            continue;
        }
        patch += co_await patch_of_file(*one, contents, pace);
        if (pace.due()) co_await pace.rest();
    }
    if (hidden > 0) patch += fmt::format("[not shown: {} of the {} files]\n", hidden, files.size());
    co_return patch;
}

awaitable<std::string> patch_against_head(git_runner runner) {
    co_return co_await runner.run(R"bash(
        base=$(git rev-parse --quiet --verify HEAD || git hash-object -t tree /dev/null)
        git -c core.quotePath=false diff --no-ext-diff --no-textconv --no-color --ignore-submodules=dirty --relative "$base" | head -c 1000000
        room=60000
        git ls-files -z --others --exclude-standard | head -z -n 200 | while IFS= read -rd '' name; do
            if [[ -f $name && $name != - ]] && size=$(stat -c %s "./$name") && ((size <= room)); then
                ((room -= size))
                git -c core.quotePath=false diff --no-index --no-ext-diff --no-textconv --no-color -- /dev/null "$name" </dev/null || :
            else
                printf 'new file: %s\n' "$name"
            fi
        done)bash");
}

}  // namespace whilst::tools::checkpointing
