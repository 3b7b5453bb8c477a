#include "check_stream.hpp"

#include "model/stream_outcome.hpp"

#include <stdexcept>

namespace whilst::test {

void check_stream(std::string_view format, std::string_view bytes) {
    if (stream_outcome(format, bytes, [&] { return bytes.size(); }) !=
        stream_outcome(format, bytes, [&] { return 1 + bytes.size() % 61; })) {
        throw std::logic_error("the outcome depends on how the stream is split");
    }
}

}  // namespace whilst::test
