#include "test/fuzz/fuzz.hpp"

#include <whilst/error.hpp>
#include <whilst/glob.hpp>
#include <whilst/rules.hpp>

namespace whilst::test {

// The input is a pattern, a line break and a path.
void fuzz(std::string_view /*name*/, std::string_view bytes) {
    const auto pattern = bytes.substr(0, bytes.find('\n'));
    const std::string path(bytes.substr(std::min(pattern.size() + 1, bytes.size())));
    const std::string names = '/' + path + '/';
    const bool is_normal = names.find("//") == std::string::npos && names.find("/./") == std::string::npos;
    try {
        for (const auto syntax : {glob_pattern::braces::literal, glob_pattern::braces::alternatives}) {
            const glob_pattern compiled(pattern, syntax);
            if (!compiled.matches(path) || !is_normal) continue;
            for (auto slash = path.find('/'); slash != std::string::npos; slash = path.find('/', slash + 1)) {
                expect(compiled.may_match_inside(path.substr(0, slash)), "a search enters each folder above a match");
            }
        }
        expect(!is_normal || glob_pattern(literal_path_pattern(path)).matches(path), "a path matches its own pattern");
    } catch (const error& failure) {
        expect(failure.code() == errc::invalid_arguments, "only a limit refuses a pattern");
    }
}

}  // namespace whilst::test
