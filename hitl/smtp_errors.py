"""Says why a connection to a mail server failed, for the agents' email and for notices."""

import smtplib
import ssl


def cause(error: Exception) -> str:
    """Return the cause as a clause. It quotes nothing from the settings, which hold a password."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"the mail server's certificate is not trusted ({error.verify_message.rstrip('.')})"
    if isinstance(error, UnicodeEncodeError) and error.encoding == "ascii":
        return "the user name or password has a character outside ASCII, which cannot be sent"
    if isinstance(error, smtplib.SMTPAuthenticationError):
        return "the mail server did not accept the user name and password"
    if isinstance(error, smtplib.SMTPNotSupportedError | ssl.SSLError):
        return (
            "the mail server does not offer the secure connection or sign-in that the settings "
            "ask for"
        )
    if isinstance(error, smtplib.SMTPResponseException):
        return f"the mail server refused the connection (code {error.smtp_code})"
    return "the mail server could not be reached"
