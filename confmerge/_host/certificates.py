"""Load a certificate with its key, as a server does when it starts."""

from __future__ import annotations

from .files import Files


def is_key_pair(files: Files, certificate: str, key: str) -> bool:
    """Whether two files are a PEM certificate and its key.

    The caller must first make sure that both are regular files, as `Files.read` does.
    """
    import ssl

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.set_ciphers("ALL:@SECLEVEL=0")  # Go loads a short key too
    try:
        context.load_cert_chain(files.real(certificate), files.real(key), password="")
    except ssl.SSLError:
        return False
    return True
