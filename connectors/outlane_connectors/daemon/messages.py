"""Alerts, incidents and dead letters as Kafka messages, and how each is cut to fit a topic."""

from collections.abc import Iterable
from typing import Any

import msgspec

from outlane.fields.batch import Batch
from outlane_connectors.kafka.client import Outgoing, Records

# The header of a dead letter that was cut, which holds the record's size in bytes; and the field
# of a JSON message that was cut.
CUT = "cut"
_LONGEST_TEXT = 300  # Any id is shorter.
_encode = msgspec.json.Encoder().encode


def as_json(topic: str, items: Iterable[Any]) -> list[Outgoing]:
    """Keyed by id, so that repeats and an incident's updates meet in one partition."""
    return [Outgoing(topic, _encode(item), item.id.encode()) for item in items]


def dead_letters(topic: str, group: str, batch: Batch, records: Records) -> list[Outgoing]:
    letters = []
    for offset, reason, detail in batch.rejects:
        row = int(records.offsets.searchsorted(offset))
        texts = {
            "source": batch.source.id(offset),
            "reason": reason,
            "detail": detail,
            "group": group,
        }
        headers = [(name, text.encode(errors="backslashreplace")) for name, text in texts.items()]
        letters.append(Outgoing(topic, records.values[row], records.keys[row], headers))
    return letters


def size(message: Outgoing) -> int:
    """Bytes that the message takes in a batch, with a little to spare."""
    headers = sum(len(name) + len(value) + 4 for name, value in message.headers)
    return len(message.value or b"") + len(message.key or b"") + headers + 80


def cut_letter(letter: Outgoing, room: int) -> Outgoing:
    """Keep the headers, and as much of the key and the value as fits."""
    value = letter.value or b""
    headers = {CUT: b"%d" % len(value)} | dict(letter.headers)
    bare = Outgoing(letter.topic, b"", None, list(headers.items()))
    spare = max(room - size(bare), 0)
    key = letter.key and letter.key[: max(spare // 2, spare - len(value))]
    return bare._replace(key=key, value=value[: spare - len(key or b"")])


def cut_json(message: Outgoing, room: int) -> Outgoing:
    """Shorten the texts that came from the record. If that is too little, drop `fields` too."""
    document = shorten(msgspec.json.decode(message.value or b"")) | {CUT: True}
    if size(message._replace(value=_encode(document))) > room:
        document.pop("fields", None)
    return message._replace(value=_encode(document))


def shorten(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: shorten(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(shorten, value))
    return value[:_LONGEST_TEXT] if isinstance(value, str) else value
