"""RFC 3161 time stamps: an authority's signed word that a registration existed by a date."""

import base64
import hashlib
import urllib.request
from datetime import datetime
from http.client import HTTPException
from pathlib import Path
from urllib.parse import urlsplit

from routing_monitor.base.errors import InputError, ResourceError, VerificationError

try:
    import rfc3161_client as rfc3161
    from cryptography import x509
except ImportError as error:
    raise InputError("Time stamps need the `timestamp` extra. Run: pip install rfc3161-client") from error

_MAX_RESPONSE_BYTES = 2**20
_TIMEOUT_SECONDS = 30


def request_stamp(digest: str, url: str) -> str:
    """Have the digest's hex text stamped, and return the response in base64. The plan itself is not sent."""
    if not url.lower().startswith(("http://", "https://")):
        raise InputError("--timestamp needs the http or https URL of an RFC 3161 authority.")
    query = rfc3161.TimestampRequestBuilder(digest.encode(), rfc3161.HashAlgorithm.SHA256).build()
    try:
        host = urlsplit(url).hostname
        request = urllib.request.Request(
            url, query.as_bytes(), {"Content-Type": "application/timestamp-query"}
        )
    except ValueError:
        raise InputError("--timestamp is not a valid URL. Check its host and port.") from None
    try:
        with urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS) as reply:
            stamp = base64.b64encode(reply.read(_MAX_RESPONSE_BYTES)).decode()
        check_stamp(digest, stamp, None)
    except (OSError, ValueError, HTTPException, VerificationError) as error:
        raise ResourceError(
            f"{host} gave no usable time stamp ({type(error).__name__}), so nothing was changed. "
            "Check the URL and try again."
        ) from None
    return stamp


def check_stamp(digest: str, stamp: str, root: Path | None) -> datetime:
    """Return the stamp's date. Without the authority's root certificate, its signature is not checked."""
    imprint = hashlib.sha256(digest.encode()).digest()
    try:
        roots = x509.load_pem_x509_certificates(root.read_bytes()) if root else []
    except ValueError as error:
        raise InputError(f"{root} is not a certificate in PEM form.") from error
    try:
        response = rfc3161.decode_timestamp_response(base64.b64decode(stamp, validate=True))
        if response.tst_info.message_imprint.message != imprint:
            raise VerificationError(f"the time stamp is not for the registration {digest}")
        if roots:
            rfc3161.VerifierBuilder(roots=roots).build().verify(response, imprint)
    except (ValueError, rfc3161.VerificationError) as error:
        raise VerificationError(f"the time stamp is not valid: {error}") from error
    return response.tst_info.gen_time
