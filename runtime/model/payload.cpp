#include "runtime/model/payload.hpp"

#include "runtime/model/cut_characters.hpp"

#include <boost/json/parse.hpp>

#include <string>

namespace whilst {

json::value parse_payload(std::string_view text, boost::system::error_code& failure, json::storage_ptr storage) {
    json::parse_options options;
    options.max_depth = payload_depth_limit;
    auto payload = json::parse(text, failure, storage, options);
    if (!failure) return payload;
    options.allow_invalid_utf8 = true;
    return json::parse(with_raw_surrogates(text), failure, std::move(storage), options);
}

}  // namespace whilst
