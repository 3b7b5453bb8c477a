#include "check_stream.hpp"

#include <cstddef>
#include <cstdint>

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer chooses the name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    whilst::test::check_stream(WHILST_FUZZED_FORMAT, {reinterpret_cast<const char*>(data), size});
    return 0;
}
