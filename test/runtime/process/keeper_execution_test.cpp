#include "runtime/process/keeper_execution.hpp"

#include "test/support/loop.hpp"
#include "test/support/manual_clock.hpp"

#include <boost/asio/post.hpp>
#include <doctest/doctest.h>

#include <sys/socket.h>

namespace whilst::test {
namespace {

TEST_CASE_FIXTURE(loop, "a request that is cancelled is not taken for a keeper that does not answer") {
    std::array<int, 2> ends{};
    REQUIRE(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends.data()) == 0);
    const store::descriptor silent_keeper(ends[1]);
    const auto time = std::make_shared<manual_clock>(executor());
    keeper_execution connection(executor(), store::descriptor(ends[0]), time);
    auto request = start(connection.request(std::nullopt));
    // The sleep is woken first, so that it is the first to see the cancellation.
    asio::post(executor(), [&] {
        time->advance(std::chrono::seconds(1));
        request.cancel();
    });
    CHECK_THROWS(finish(request));
    CHECK(request.was_cancelled());
    CHECK_FALSE(connection.has_given_up());
}

}  // namespace
}  // namespace whilst::test
