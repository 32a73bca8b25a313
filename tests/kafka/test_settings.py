import pytest

from outlane.errors import InputError
from outlane_connectors.kafka.settings import SASL_PASSWORD, KafkaSettings

LOGIN = {"sasl_mechanism": "PLAIN", "sasl_username": "me"}


@pytest.mark.parametrize(
    ("settings", "protocol"),
    [
        ({}, "PLAINTEXT"),
        ({"tls": True}, "SSL"),
        ({"tls_certificate": "a", "tls_key": "b"}, "SSL"),
        (LOGIN, "SASL_PLAINTEXT"),
        (LOGIN | {"tls_ca": "a"}, "SASL_SSL"),
    ],
)
def test_the_protocol_follows_from_the_settings(settings, protocol):
    assert KafkaSettings(**settings).security_protocol == protocol


def test_the_password_comes_from_a_file_or_else_a_variable(tmp_path, monkeypatch):
    monkeypatch.delenv(SASL_PASSWORD, raising=False)
    with pytest.raises(InputError, match=SASL_PASSWORD):
        KafkaSettings(**LOGIN).sasl_password()
    monkeypatch.setenv(SASL_PASSWORD, "from the variable")
    assert KafkaSettings(**LOGIN).sasl_password() == "from the variable"

    settings = KafkaSettings(**LOGIN, sasl_password_file=tmp_path / "password")
    with pytest.raises(InputError, match="Cannot read"):
        settings.sasl_password()
    (tmp_path / "password").write_bytes(b" from the file \r\n")
    assert settings.sasl_password() == " from the file "
    assert "from the" not in repr(settings)


def test_an_option_beats_the_file(tmp_path):
    file = tmp_path / "client.properties"
    file.write_text("# A comment\n\nclient.id = old\nssl.key.password=a=b\n")
    settings = KafkaSettings(kafka_option=("client.id=new",), kafka_options_file=file)
    assert settings.options() == {"client.id": "new", "ssl.key.password": "a=b"}


@pytest.mark.parametrize(
    ("settings", "remedy"),
    [
        ({"tls_key": "a"}, "--tls-certificate"),
        ({"sasl_username": "me"}, "--sasl-mechanism"),
        ({"kafka_timeout": 0}, "--kafka-timeout"),
        ({"brokers": " "}, "HOST:PORT"),
        ({"brokers": "me:hunter2@host:1"}, "HOST:PORT"),
        ({"brokers": "host:port"}, "HOST:PORT"),
        ({"kafka_option": ("hunter2",)}, "NAME=VALUE"),
        ({"kafka_option": ("sasl.password=hunter2",)}, "--kafka-options-file"),
        ({"kafka_option": ("enable_auto_commit=true",)}, "leave it unset"),
    ],
)
def test_mistakes_are_refused_without_quoting_secrets(settings, remedy):
    with pytest.raises(InputError, match=remedy) as caught:
        KafkaSettings(**settings).options()
    assert "hunter2" not in str(caught.value)
