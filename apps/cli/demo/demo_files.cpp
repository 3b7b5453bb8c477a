#include "apps/cli/demo/demo_scenes.hpp"

namespace whilst::cli {
namespace {

constexpr const char* sample_readme = "primes.sh counts the primes up to a limit.\n";

constexpr const char* sample_program = R"sh(echo "$(seq 2 "$1" | factor | grep -c '^[0-9]*: [0-9]*$') primes up to $1"
)sh";

constexpr const char* sample_test = R"sh(sleep 0.5  # stands in for a slow test
known=(0 4 25 168 1229)
[ "$(bash primes.sh $((10 ** $1)))" = "${known[$1]} primes up to $((10 ** $1))" ] && echo "test $1 passed"
)sh";

constexpr const char* sample_build = R"sh(case $1 in  # the pauses stand in for work
    docs) pause=0.09 ;;
    arm) pause=0.6 ;;
    x86) pause=0.15 ;;
    *) pause=3 ;;
esac
for percent in 0 10 20 30 40 50 60 70 80 90; do
    echo "$percent%"
    sleep "$pause"
done
echo "built $1"
)sh";

constexpr const char* sample_release = R"sh(echo >>runs
sleep 0.5  # stands in for an upload
echo "released with receipt $RANDOM, on run $(wc -l <runs) of this script"
)sh";

}  // namespace

std::map<std::string, std::string> demo_files() {
    return {{"README.md", sample_readme},
            {"primes.sh", sample_program},
            {"test.sh", sample_test},
            {"build.sh", sample_build},
            {"release.sh", sample_release}};
}

}  // namespace whilst::cli
