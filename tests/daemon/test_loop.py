
from tests.support.daemons import run_to_end


def test_publishes_what_one_pass_gives(flow, model, client):
    flow.send(4000)
    run_to_end(flow, model, client)
    flow.check(model)
    assert flow.committed() == 4000
    flow.send(2300)
    run_to_end(flow, model, client)
    flow.check(model)


def test_exactly(flow, model):
    flow.send(4000)
    run_to_end(flow, model, exactly_once=True)
    flow.send(2300)
    run_to_end(flow, model, exactly_once=True)
    flow.check(model)
