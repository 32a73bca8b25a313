"""How to reach a cluster, said the same way for both clients."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from outlane.errors import InputError
from outlane_connectors.credentials import read_secret, read_text

# These have no option of the same name, since any user of a machine can read command lines.
SASL_PASSWORD = "OUTLANE_SASL_PASSWORD"
TLS_KEY_PASSWORD = "OUTLANE_TLS_KEY_PASSWORD"

_ADDRESS = re.compile(r" ?([\w.-]+|\[[\w:.%]+\])(:\d{1,5})?")
_SECRET_OPTION = re.compile(r"password|passphrase|secret|key.pem|jaas|oauthbearer.config")
_RESERVED = {
    "acks",
    "auto.offset.reset",
    "enable.auto.commit",
    "enable.partition.eof",
    "group.id",
    "request.required.acks",
    "transactional.id",
}


@dataclass(frozen=True, kw_only=True)
class KafkaSettings:
    """How to reach Kafka.

    Parameters
    ----------
    brokers
        HOST:PORT of a broker, or several with commas between.
    client
        The client library.
    tls
        Connect over TLS, verifying the brokers' certificates and names. Implied by any other
        --tls option.
    tls_ca
        PEM file of the authorities to trust, in place of the system's.
    tls_certificate
        PEM file of this client's certificate, for mutual TLS.
    tls_key
        PEM file of that certificate's key. Its password, if any, is OUTLANE_TLS_KEY_PASSWORD.
    sasl_mechanism
        Log in with this SASL mechanism.
    sasl_username
        The SASL user.
    sasl_password_file
        File that holds the SASL password. Or set OUTLANE_SASL_PASSWORD.
    kafka_timeout
        Seconds to wait for a broker's answer before trying again.
    kafka_option
        NAME=VALUE of any other setting of the client library. May be repeated.
    kafka_options_file
        File of NAME=VALUE lines, for settings that are secret.
    """

    brokers: str = "localhost:9092"
    client: Literal["confluent", "kafka-python"] = "confluent"
    tls: bool = False
    tls_ca: Path | None = None
    tls_certificate: Path | None = None
    tls_key: Path | None = None
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] | None = None
    sasl_username: str | None = None
    sasl_password_file: Path | None = None
    kafka_timeout: float = 5.0
    kafka_option: tuple[str, ...] = field(default=(), repr=False)
    kafka_options_file: Path | None = None

    def __post_init__(self) -> None:
        if not all(map(_ADDRESS.fullmatch, self.brokers.split(","))):
            raise InputError(
                "Give each broker as HOST:PORT, with commas between and no scheme or password."
            )
        if bool(self.tls_certificate) != bool(self.tls_key):
            raise InputError("Mutual TLS needs both --tls-certificate and --tls-key.")
        if bool(self.sasl_mechanism) != bool(self.sasl_username):
            raise InputError("SASL needs both --sasl-mechanism and --sasl-username.")
        if not 0 < self.kafka_timeout <= 300:
            raise InputError("--kafka-timeout must be above 0 and at most 300 seconds.")
        for name in filter(_SECRET_OPTION.search, _parse(self.kafka_option)):
            raise InputError(f"{name} is a secret, so put it in --kafka-options-file.")

    @property
    def security_protocol(self) -> str:
        transport = "SSL" if self.tls or self.tls_ca or self.tls_certificate else "PLAINTEXT"
        return f"SASL_{transport}" if self.sasl_mechanism else transport

    def sasl_password(self) -> str | None:
        if not self.sasl_mechanism:
            return None
        if password := read_secret(self.sasl_password_file, SASL_PASSWORD):
            return password
        raise InputError(f"SASL needs a password: set {SASL_PASSWORD} or --sasl-password-file.")

    def tls_key_password(self) -> str | None:
        return os.environ.get(TLS_KEY_PASSWORD)

    def options(self) -> dict[str, str]:
        """The user's other settings by name. An option beats the file."""
        lines = read_text(self.kafka_options_file).splitlines() if self.kafka_options_file else []
        options = _parse((*lines, *self.kafka_option))
        for name in options:
            if name.replace("_", ".") in _RESERVED:
                raise InputError(f"Outlane's delivery guarantees rest on {name}; leave it unset.")
        return options


def _parse(lines: tuple[str, ...]) -> dict[str, str]:
    options = {}
    for line in map(str.strip, lines):
        if line and not line.startswith("#"):
            name, equals, value = line.partition("=")
            if not equals:  # The line is not quoted, since it may be a secret.
                raise InputError("A Kafka option has no '='; write each as NAME=VALUE.")
            options[name.strip()] = value.strip()
    return options
