#include "tools/shell/looks.hpp"

#include "test/tools/files/file_fixture.hpp"

namespace whilst::test {
namespace {

TEST_CASE_FIXTURE(file_fixture, "a command with too many words to look up is no look") {
    CHECK(driver.run(tools::is_look(context, "cat" + repeated(" a", 100))));
    CHECK_FALSE(driver.run(tools::is_look(context, "cat" + repeated(" a", 5000))));
}

}  // namespace
}  // namespace whilst::test
