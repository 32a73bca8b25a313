"""The whole main job, for any training file and JSON messages."""

from tests.support.commands import outlane
from tests.support.daemons import DaemonProcess
from tests.support.flows import Flow

BROKEN = [b'{"cut": ', b"\xff\xfe\x00", b"[1, 2]"]
SAME = ("score", "p_value", "cluster", "margin", "action", "class", "because", "model")


def check_main_job(broker, client, training, messages):
    """Assert that the daemon, `score` and the metrics agree. Return the number of alerts."""
    model, data = training.with_name("main.model"), training.with_name("later.jsonl")
    data.write_bytes(b"\n".join(messages))
    assert outlane("train", training, "--output", model).code == 0
    scored = outlane("score", model, data)
    assert scored.code == 0
    due = {line["source"]["row"]: [line[name] for name in SAME] for line in scored.lines}

    sent = list(enumerate(messages))
    for place, value in zip((0, len(sent) // 2, len(sent) + 2), BROKEN, strict=True):
        sent.insert(place, (None, value))
    flow = Flow(broker, partitions=1)
    broker.produce(flow.topic, [value for _, value in sent])
    with DaemonProcess(flow, model, client=client) as daemon:
        daemon.wait_for(lambda: flow.committed() == len(sent))
        assert daemon.metric("records_total") == len(sent)
        assert daemon.metric("alerts_total") == len(due) > 0
        assert daemon.metric("dead_letters_total") == 3
        daemon.terminate()

    alerts = flow.published("alerts")
    assert len(alerts) == len(due)
    assert {sent[a["source"]["offset"]][0]: [a[name] for name in SAME] for a in alerts} == due
    assert [letter.value() for letter in flow.dead_letters()] == BROKEN
    return len(alerts)
