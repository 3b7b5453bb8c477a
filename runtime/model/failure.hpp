#pragma once

#include "runtime/net/failure.hpp"
#include "runtime/net/headers.hpp"

#include <boost/json/value.hpp>

#include <span>
#include <string>
#include <string_view>

namespace whilst {

/// The fields of a provider's error object. Those that it lacks are empty.
struct provider_error {
    std::string message;
    std::string type;
    std::string code;  ///< A numeric one is in decimal.
    std::string param;
    std::size_t window = 0;  ///< llama.cpp gives it with an overflow.
};

struct failure_details {
    failure_kind kind = failure_kind::connection;
    unsigned status = 0;  ///< Of a response that was not a success.
    http_headers headers;
    provider_error cause;
};

/// A failed request, with what it takes to decide whether to make it again.
class model_failure : public error {
public:
    model_failure(failure_kind kind, const std::string& message);
    explicit model_failure(const net_failure& cause);
    /// The code is `context_overflow` if the details say so.
    model_failure(failure_details details, const std::string& message);

    const failure_details& details() const noexcept { return details_; }
    /// This failure with a message that is fit to show: without `secrets`, short, and unable to drive a terminal.
    model_failure presentable(std::span<const std::string> secrets) const;

private:
    failure_details details_;
};

/// Reads an error from a payload that has one, in any of the shapes that providers use.
provider_error read_provider_error(const boost::json::value& payload);
/// The same for a body that may also be HTML or plain text.
provider_error read_error_body(std::string_view body);

/// The failure for a response whose status is not a success.
model_failure status_failure(unsigned status, http_headers headers, std::string_view body);
/// The failure for an error that came under a successful status.
model_failure stream_failure(provider_error cause);
/// Whether the model or a filter has ended the reply, which says nothing of how the request was written.
bool is_refused_reply(const model_failure& failure);
/// Throws that failure if `payload` is an error, or holds one.
void throw_if_error(const boost::json::value& payload);

/// The failure for a reply that stops before the API says that it is whole.
model_failure incomplete_reply();

}  // namespace whilst
