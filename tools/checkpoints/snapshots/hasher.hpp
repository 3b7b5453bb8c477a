#pragma once

#include "tools/checkpoints/snapshots/entry.hpp"

#include <whilst/error.hpp>

#include <openssl/evp.h>

#include <memory>

namespace whilst::tools::checkpointing {

/// SHA-256, so that no file can be made to pass for another and hide from undo.
class hasher {
public:
    hasher() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
        if (EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr) != 1)
            throw error(errc::storage_error, "OpenSSL offers no SHA-256");
    }

    void add(std::string_view bytes) { EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()); }
    digest finish() {
        digest made{};
        EVP_DigestFinal_ex(context_.get(), made.data(), nullptr);
        return made;
    }

private:
    std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context_;
};

}  // namespace whilst::tools::checkpointing
