#pragma once

#include "test/support/fake_context.hpp"
#include "test/support/loop.hpp"
#include "test/support/scratch.hpp"

#include <whilst/tools/files.hpp>

#include <doctest/doctest.h>

#include <algorithm>

namespace whilst::test {

/// A workspace with the file tools, and a second folder that lies outside it.
struct file_fixture {
    static constexpr const char* secret = "sk-0123456789abcdefghij";

    file_fixture() { context.known_secrets = {secret}; }

    const tool& named(std::string_view name) const {
        return *std::ranges::find_if(offered, [&](const tool& each) { return each.spec.name == name; });
    }

    /// The result's text, or `Error [code]: message`.
    std::string call(std::string_view name, const json::object& arguments) {
        try {
            const tool_result result = driver.run(named(name).run(context, arguments));
            if (result.on_unaltered) result.on_unaltered();
            return result.content;
        } catch (const error& failure) {
            return "Error [" + failure.code() + "]: " + failure.what();
        }
    }

    std::string read(std::string_view path) { return call("read_file", {{"path", path}}); }
    std::string write(std::string_view path, std::string_view content) {
        return call("write_file", {{"path", path}, {"content", content}});
    }
    std::string edit(std::string_view path, std::string_view from, std::string_view to, bool all = false) {
        return call("edit_file", {{"path", path}, {"old_text", from}, {"new_text", to}, {"replace_all", all}});
    }
    std::string glob(std::string_view pattern, std::string_view path = ".") {
        return call("glob", {{"pattern", pattern}, {"path", path}});
    }
    std::string grep(std::string_view pattern, std::string_view path = ".") {
        return call("grep", {{"pattern", pattern}, {"path", path}});
    }

    void link(const std::filesystem::path& name, const std::filesystem::path& target) const {
        std::filesystem::create_symlink(target, work.path() / name);
    }

    /// Empty if `result` is no error.
    static std::string code(std::string_view result) {
        return result.starts_with("Error [") ? std::string(result.substr(7, result.find(']') - 7)) : "";
    }

    static std::string repeated(std::string_view text, std::size_t times) {
        std::string out;
        while (times-- > 0) out += text;
        return out;
    }

    scratch work;
    scratch outside;
    fake_context context{work.path()};
    std::vector<tool> offered = tools::file_tools();
    loop driver;
};

}  // namespace whilst::test
