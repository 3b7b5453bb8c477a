#pragma once

#include <whilst/error.hpp>

namespace whilst {

enum class failure_kind {
    connection,   ///< It could not be made, or ended before the reply did.
    timeout,      ///< Nothing moved for the idle timeout.
    certificate,  ///< The server, or the file of certificates, cannot be trusted.
    refused,      ///< A server or a proxy said no.
    malformed,    ///< The reply is not what the protocol describes, or is past a limit.
};

/// A failure to exchange a request and its response.
class net_failure : public error {
public:
    net_failure(failure_kind how, const std::string& message, unsigned http_status = 0)
        : error(errc::model_failed, message), kind(how), status(http_status) {}

    failure_kind kind;
    unsigned status;  ///< Of a proxy's refusal.
};

}  // namespace whilst
