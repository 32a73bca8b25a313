"""`outlane score`."""

import sys
from dataclasses import dataclass
from typing import Annotated

from cyclopts import Parameter

from outlane.errors import InputError
from outlane.stream.settings import StreamSettings
from outlane_connectors.cli.options import (
    DecisionGroup,
    DecisionOptions,
    Flag,
    InputGroup,
    InputOptions,
    Several,
    section,
)
from outlane_connectors.terminal import count, progress_bar, say

_LINES_A_WRITE = 5000


@dataclass(frozen=True, kw_only=True)
class ScoreSettings(StreamSettings):
    incidents: Annotated[Flag, Parameter(help="Write incidents in place of alerts.")] = False


def score(
    model: str,
    data: Annotated[str, Parameter(allow_leading_hyphen=True)],
    *,
    all: Flag = False,
    include: Several = (),
    decisions: DecisionGroup = DecisionOptions(),
    stream: Annotated[ScoreSettings, section("Stream")] = ScoreSettings(),
    options: InputGroup = InputOptions(),
) -> None:
    """Judge records, and write the alerts as JSON Lines.

    Parameters
    ----------
    model
        A file from `outlane train`.
    data
        CSV, TSV, JSON Lines or Parquet (gzip and globs too), - or kafka://HOST:PORT/TOPIC.
    all
        Write a verdict for each row.
    include
        A field to copy into each verdict. May be repeated.
    """
    if all and stream.incidents:
        raise InputError("Give --all or --incidents, not both.")

    import msgspec
    import numpy as np

    from outlane_connectors.cli.replay import Replay
    from outlane_connectors.rates import describe_rate

    replay = Replay(model, decisions, stream, options, include)
    say(describe_rate(replay.model, replay.policy))
    encode, out, alerts = msgspec.json.Encoder().encode_lines, sys.stdout.buffer, 0
    with progress_bar(shown=not sys.stdout.isatty()) as progress:
        for verdicts in replay.verdicts(data, progress):
            alerts += len(verdicts.alerts)
            if stream.incidents:
                out.write(encode(verdicts.incidents))
            else:
                rows = np.arange(len(verdicts.batch)) if all else verdicts.alerts
                for start in range(0, len(rows), _LINES_A_WRITE):
                    out.write(encode(verdicts.messages(rows[start : start + _LINES_A_WRITE])))
            out.flush()
    say(f"Scored {count(replay.intake.read, 'record')}: {count(alerts, 'alert')}.")
    replay.finish()
