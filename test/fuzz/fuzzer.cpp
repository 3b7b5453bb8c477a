#include "test/fuzz/fuzz.hpp"

#include <cstddef>
#include <cstdint>

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer chooses the name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    whilst::test::fuzz(WHILST_FUZZER_NAME, {reinterpret_cast<const char*>(data), size});
    return 0;
}
