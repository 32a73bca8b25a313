"""A Schema Registry, as a parser for each schema id. Needs the `registry` extra."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote

import httpx2
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.error import SchemaRegistryError

from outlane.errors import InputError
from outlane_connectors.credentials import read_secret
from outlane_connectors.formats.avro import avro_parser
from outlane_connectors.formats.errors import RegistryUnavailableError, UnreadableError
from outlane_connectors.formats.forms import Parser
from outlane_connectors.formats.general import parse_json
from outlane_connectors.formats.protobuf import protobuf_parser
from outlane_connectors.formats.settings import FormatSettings

PASSWORD = "OUTLANE_REGISTRY_PASSWORD"
TOKEN = "OUTLANE_REGISTRY_TOKEN"
KEY_PASSWORD = "OUTLANE_REGISTRY_KEY_PASSWORD"
TIMEOUT = 5.0
# The registry's own word that an id is not its. A bare 404 may come from any proxy.
NO_SUCH_SCHEMA = 40403

_URL = re.compile(
    r"(?P<scheme>https?://)((?P<login>.*:.*)@)?"
    r"(?P<place>([\w.-]+|\[[\da-fA-F:]+\])(:\d{1,5})?(/[\w.~/%-]*)?)"
)
_TLS_REFUSALS = {
    "CERTIFICATE_VERIFY_FAILED": "has a certificate that is not trusted, has expired or names "
    "another host; check --registry-ca",
    r"ALERT_(\w*CERTIFICATE|UNKNOWN_CA|HANDSHAKE)": "wants a client certificate that it trusts; "
    "check --registry-certificate and --registry-key",
}


class Registry:
    """Each message is read with the schema that wrote it, and its fields are then found by name."""

    def __init__(self, settings: FormatSettings, wanted: Collection[str]) -> None:
        config = _config(settings)
        self._name = f"The Schema Registry at {config['url']}"
        self._wanted = wanted
        self._parsers: dict[int, Parser] = {}
        self._unknown = {0}  # Ids start at 1, and a key that is a small integer spells 0.
        try:
            self._client = SchemaRegistryClient(config)
        except OSError as error:
            raise InputError(
                f"Cannot load the registry's TLS files ({error.strerror}); check --registry-ca, "
                f"--registry-certificate, --registry-key and {KEY_PASSWORD}."
            ) from None

    def parser(self, schema_id: int) -> Parser:
        """Raise UnreadableError only on the registry's own word that there is no such schema."""
        if schema_id not in self._parsers and schema_id not in self._unknown:
            self._load(schema_id)
        if schema_id in self._unknown:
            raise UnreadableError(f"the registry has no schema with the id {schema_id}")
        return self._parsers[schema_id]

    def forget_unknown(self) -> None:
        """Call between batches: an id that garbage happened to spell may be given out later."""
        self._unknown = {0}

    def _load(self, schema_id: int) -> None:
        with self._asking():
            try:
                schema = self._fetch(schema_id, None)
            except SchemaRegistryError as error:
                if error.error_code != NO_SUCH_SCHEMA:
                    raise
                self._unknown.add(schema_id)
                return
            # As text, a Protobuf schema would need protoc.
            form = "serialized" if schema.schema_type == "PROTOBUF" else None
            schema = self._fetch(schema_id, form) if form else schema
            imports = {} if schema.schema_type == "JSON" else self._imports(schema, form, {})
        self._parsers[schema_id] = self._build(schema_id, schema, imports)

    def _fetch(self, schema_id: int, form: str | None) -> Schema:
        # The client would keep an empty answer, or one in another form.
        self._client.clear_caches()  # type: ignore[no-untyped-call]
        schema = self._client.get_schema(schema_id, fmt=form)
        if not schema.schema_str:
            raise ValueError
        return schema

    def _imports(self, schema: Schema, form: str | None, found: dict[str, str]) -> dict[str, str]:
        """The schemas that this one refers to, by name, each after those that it refers to."""
        for reference in schema.references or ():
            if reference.name not in found:
                subject, version = str(reference.subject), reference.version or -1
                inner = self._client.get_version(subject, version, deleted=True, fmt=form).schema
                self._imports(inner, form, found)
                found[str(reference.name)] = inner.schema_str or ""
        return found

    def _build(self, schema_id: int, schema: Schema, imports: dict[str, str]) -> Parser:
        text = schema.schema_str or ""
        try:
            if schema.schema_type == "JSON":
                return parse_json
            if schema.schema_type == "PROTOBUF":
                return protobuf_parser(text, imports)
            return avro_parser(text, imports.values(), self._wanted)
        except Exception as error:  # Neither library says what it may raise.
            raise InputError(
                f"{self._name} gave schema {schema_id} in a form that Outlane cannot read "
                f"({error}); check --registry."
            ) from error

    @contextmanager
    def _asking(self) -> Iterator[None]:
        """Errors are put in our own words, since a server's may repeat what it was sent."""
        try:
            yield
        except SchemaRegistryError as error:
            if error.http_status_code in (401, 403):
                raise InputError(
                    f"{self._name} refused access (HTTP {error.http_status_code}); check "
                    f"--registry-username and {PASSWORD}, or {TOKEN}."
                ) from None
            fault = f"answered HTTP {error.http_status_code}"
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            for pattern, refusal in _TLS_REFUSALS.items():
                if re.search(pattern, str(error)):
                    raise InputError(f"{self._name} {refusal}.") from None
            fault = f"cannot be reached ({type(error).__name__})"
        except (ValueError, TypeError, AttributeError):
            fault = "gave an answer that is not a schema"
        else:
            return
        raise RegistryUnavailableError(f"{self._name} {fault}.")


def _config(settings: FormatSettings) -> dict[str, Any]:
    urls, login = _split_login(settings.registry or "")
    config = {"url": urls, "timeout": TIMEOUT, "max.retries": 0}
    return config | _authentication(settings, login) | _tls(settings)


def _authentication(settings: FormatSettings, login: str) -> dict[str, Any]:
    if settings.registry_username:
        password = read_secret(settings.registry_password_file, PASSWORD)
        if password is None:
            raise InputError(f"The registry's user needs {PASSWORD} or --registry-password-file.")
        login = f"{settings.registry_username}:{password}"
    if login:
        return {"basic.auth.user.info": login}
    if not _token(settings):
        return {}
    # Tokens expire, so the file is read again for each request.
    return {
        "bearer.auth.credentials.source": "CUSTOM",
        "bearer.auth.custom.provider.config": {},
        "bearer.auth.custom.provider.function": lambda _: {
            "bearer.auth.token": _token(settings),
            "bearer.auth.logical.cluster": "",
        },
    }


def _token(settings: FormatSettings) -> str:
    return (read_secret(settings.registry_token_file, TOKEN) or "").strip()


def _tls(settings: FormatSettings) -> dict[str, Any]:
    if bool(settings.registry_certificate) != bool(settings.registry_key):
        raise InputError("Mutual TLS needs both --registry-certificate and --registry-key.")
    config = {"ssl.ca.location": str(settings.registry_ca)} if settings.registry_ca else {}
    if settings.registry_key:
        config["ssl.certificate.location"] = str(settings.registry_certificate)
        config["ssl.key.location"] = str(settings.registry_key)
        # With no password at all, OpenSSL would ask for one at the terminal.
        config["ssl.key.password"] = read_secret(None, KEY_PASSWORD) or ""
    return config


def _split_login(urls: str) -> tuple[str, str]:
    """The URLs without any user and password, so that they can be printed, and those two."""
    bare, login = [], ""
    for url in urls.split(","):
        if not (parts := _URL.fullmatch(url.strip())):
            raise InputError("--registry takes a URL such as https://HOST:8081.")
        bare.append(parts["scheme"] + parts["place"])
        login = login or unquote(parts["login"] or "")
    return ",".join(bare), login
