#include "runtime/net/tls.hpp"

#include "runtime/net/failure.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <memory>

namespace whilst {
namespace {

/// Whether the store, as it stands, has what it takes to reach a root from the peer's certificates.
bool reaches_known_root(X509_STORE_CTX* chain) {
    const std::unique_ptr<X509_STORE_CTX, decltype(&X509_STORE_CTX_free)> trial(X509_STORE_CTX_new(),
                                                                                X509_STORE_CTX_free);
    return trial &&
           X509_STORE_CTX_init(trial.get(), X509_STORE_CTX_get0_store(chain), X509_STORE_CTX_get0_cert(chain),
                               X509_STORE_CTX_get0_untrusted(chain)) == 1 &&
           X509_verify_cert(trial.get()) == 1;
}

// The system's store is a folder, read one certificate at a time, and a bundle, which takes OpenSSL tens of
// milliseconds to parse. The bundle is read only for a chain that the folder cannot vouch for.
int verify_with_system_store(X509_STORE_CTX* chain, void* /*unused*/) {
    if (!reaches_known_root(chain)) X509_STORE_set_default_paths(X509_STORE_CTX_get0_store(chain));
    ERR_clear_error();
    return X509_verify_cert(chain) == 1 ? 1 : 0;
}

}  // namespace

void configure_tls_trust(SSL_CTX* context, const std::string& ca_file) {
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
    if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION) SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    if (ca_file.empty()) {
        SSL_CTX_set_default_verify_dir(context);
        SSL_CTX_set_cert_verify_callback(context, verify_with_system_store, nullptr);
    } else if (SSL_CTX_load_verify_file(context, ca_file.c_str()) != 1) {
        ERR_clear_error();
        throw net_failure(failure_kind::certificate, "no PEM certificate could be read from " + ca_file);
    }
}

void expect_tls_peer(SSL* session, std::string host) {
    if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), host.c_str()) == 1) return;
    // Neither certificates nor SNI spell out the root's dot.
    if (host.ends_with('.')) host.pop_back();
    SSL_set_hostflags(session, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    if (host.empty() || SSL_set1_host(session, host.c_str()) != 1 ||
        SSL_set_tlsext_host_name(session, host.c_str()) != 1) {
        ERR_clear_error();
        throw net_failure(failure_kind::certificate, "TLS cannot be used with the host name " + host);
    }
}

}  // namespace whilst
