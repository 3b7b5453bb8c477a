#include "store/base/paths.hpp"

#include "test/support/scratch.hpp"

#include <doctest/doctest.h>

namespace whilst::test {
namespace {

TEST_CASE("a path lies in a folder by whole names, however either is spelled") {
    for (const char* folder : {"/a", "/a/", "/a/.", "//a/b/.."}) {
        CAPTURE(folder);
        for (const char* inside : {"/a", "/a/", "/a/b", "/a/..b", "/c/../a/b"}) CHECK(lies_in(inside, folder));
        for (const char* outside : {"", "/", "/ab", "a/b", "/a/..", "/a/b/../../c"}) CHECK(!lies_in(outside, folder));
    }
}

TEST_CASE("the root holds each absolute path, and an empty folder each relative one that stays below it") {
    for (const char* path : {"/", "/a/b"}) {
        CHECK(lies_in(path, "/"));
        CHECK(lies_in_as_written(path, "/"));
        CHECK(!lies_in(path, ""));
    }
    for (const char* top : {"", "."}) {
        for (const char* inside : {".", "a", "..a"}) CHECK(lies_in(inside, top));
        for (const char* outside : {"..", "../a", "a/../.."}) CHECK(!lies_in(outside, top));
    }
    CHECK(!lies_in("", "/"));
}

TEST_CASE("a path is named from a folder only if it lies there") {
    CHECK(relative_if_inside("/a/b/c", "/a") == "b/c");
    CHECK(relative_if_inside("/ab", "/a") == "/ab");
    CHECK(path_below("/a/b", "/") == "a/b");
    CHECK(path_below("a/b", "a") == "b");
    CHECK(path_below("a", "a").empty());
}

TEST_CASE("links are resolved in as much of a path as exists, however it is spelled") {
    const scratch folder;
    folder.write("real/file");
    const std::string top = canonical(folder.path());
    std::filesystem::create_directory_symlink("real", top + "/link");
    std::filesystem::create_symlink("file", top + "/real/alias");
    for (const auto& [written, resolved] : {std::pair{"/real/file", "/real/file"},
                                            {"/real/new/file", "/real/new/file"},
                                            {"/real/alias", "/real/file"},
                                            {"/link", "/real"},
                                            {"/link/new/file", "/real/new/file"},
                                            {"/real/", "/real"},
                                            {"/real//new", "/real/new"},
                                            {"/real/./new", "/real/new"},
                                            {"/real/new/..", "/real"},
                                            {"/real/../link/file", "/real/file"}})
        CHECK(without_links(top + written).native() == top + resolved);
    CHECK(without_links(top + "/real/file" + '\0' + "more").native() == top + "/real/file");
    CHECK(without_links("/").native() == "/");
    CHECK(without_links(".") == std::filesystem::current_path());
}

}  // namespace
}  // namespace whilst::test
