#pragma once

#include <openssl/types.h>

#include <string>

/// The OpenSSL settings that decide which servers are trusted. Both throw `net_failure`.
namespace whilst {

/// Trusts the certificates in `ca_file` alone, or the system's if it is empty.
void configure_tls_trust(SSL_CTX* context, const std::string& ca_file);

/// Makes the handshake require a certificate for `host`, and names the host to the server unless it is an address.
void expect_tls_peer(SSL* session, std::string host);

}  // namespace whilst
