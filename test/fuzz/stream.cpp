#include "test/fuzz/fuzz.hpp"
#include "test/runtime/model/stream_outcome.hpp"

namespace whilst::test {

// `stream_outcome` also checks that any reply can go back in a valid request.
void fuzz(std::string_view name, std::string_view bytes) {
    expect(stream_outcome(name, bytes, [&] { return bytes.size(); }) ==
               stream_outcome(name, bytes, [&] { return 1 + bytes.size() % 61; }),
           "the outcome does not depend on how the stream is split");
}

}  // namespace whilst::test
