#include "runtime/linux/system.hpp"

#include <doctest/doctest.h>

#include <functional>

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

namespace whilst::test {
namespace {

struct pipe_ends {
    pipe_ends() {
        std::array<int, 2> ends{-1, -1};
        std::ignore = ::pipe(ends.data());
        reader = store::descriptor(ends[0]);
        writer = store::descriptor(ends[1]);
    }

    store::descriptor reader;
    store::descriptor writer;
};

bool holds_in_child(const std::function<bool()>& claim) {
    const pid_t child = ::fork();
    if (child == 0) ::_exit(claim() ? 0 : 1);
    int status = -1;
    ::waitpid(child, &status, 0);
    return status == 0;
}

/// The child's parent cannot be inspected, even if the tests run as root.
bool holds_below_hidden_parent(const std::function<bool()>& claim) {
    return holds_in_child([&] {
        ::prctl(PR_SET_DUMPABLE, 0);
        return holds_in_child([&] {
            constexpr uid_t nobody = 65534;
            if (::getuid() == 0 && (::setgid(nobody) != 0 || ::setuid(nobody) != 0)) return false;
            ::prctl(PR_SET_DUMPABLE, 1);
            return claim();
        });
    });
}

TEST_CASE("an ancestor may write to a pipe only whilst it holds the writing end") {
    pipe_ends ends;
    const auto is_held_above = [&ends] {
        ends.writer = {};
        return holds_in_child([&ends] { return os::may_ancestor_write_to(ends.reader.get()); });
    };
    CHECK(holds_in_child(is_held_above));
    CHECK_FALSE(is_held_above());
}

TEST_CASE("an ancestor that cannot be inspected counts as a writer, unless the pipe did not come through it") {
    const auto may_be_written = [] {
        pipe_ends ends;
        ends.writer = {};
        return os::may_ancestor_write_to(ends.reader.get());
    };
    CHECK(holds_below_hidden_parent(may_be_written));
    // As for `a | whilst`, whose shell keeps neither end, under an init or an sshd that the user cannot inspect.
    CHECK(holds_below_hidden_parent([&] { return !holds_in_child(may_be_written); }));
}

}  // namespace
}  // namespace whilst::test
