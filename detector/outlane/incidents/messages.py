"""An incident as it is published."""

import msgspec

ALL_KEYS = ":all"


class Worst(msgspec.Struct):
    """An incident's most anomalous alert."""

    id: str
    time: str | None
    score: float
    p_value: float


class Incident(msgspec.Struct, kw_only=True):
    id: str  # its first alert's, followed by ALL_KEYS if it spans the keys of a keyed stream
    group: str | msgspec.UnsetType = msgspec.UNSET
    status: str  # opened, updated, resolved or stale
    # Once it is resolved: "recovered", or "accepted" if its change has become the new normal.
    outcome: str | None = None
    kind: str  # burst, or shift once it has lasted
    key: str | None  # None for the whole stream
    started: str | None  # the times of its first and last alerts
    last_alert: str | None
    last_id: str
    count: int
    action: str
    worst: Worst
    fields: dict[str, float]  # the main ones, with their shares of the blame
    model: str

    def as_stale(self) -> "Incident":
        """Its ending, when nothing more can be known of it."""
        return msgspec.structs.replace(self, status="stale")
