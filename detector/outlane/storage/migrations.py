"""From the plain data of each released format to that of the next.

These functions spell out both formats and use none of today's classes, which go on changing.
"""

from typing import Any

import numpy as np

from outlane.storage.plain import pack, read_array

Plain = dict[str, Any]

_RUN_COLUMNS = """
    alerts kind era slot surprise chance records since gap calm born last seen
    first_source first_position first_time last_source last_position last_time
    worst_source worst_position worst_time worst_score worst_p action
    next_sample next_update status row
"""


def model_from_1(model: Plain) -> Plain:
    """Format 1 had one fixed kind of context, and of its options kept only three."""
    context, baseline = model.pop("context"), model.pop("baseline")
    options = {name: model.pop(name) for name in ("seed", "false_alarm_rate", "costs")}
    options |= {
        "choices": _choices(model["schema"]),
        "known_faults": model["faults"]["classes"] if model["faults"] else [],
        "ordered": context is not None,
        "sampler": {} if model["scorer"]["type"] == "paper" else None,
    }
    return model | {
        "options": options,
        "features": {"Averages": context} if context and context["span"] else {},
        "cold": baseline.pop("cold"),
        "baselines": None,
        "distance": None,
        "usual": _usual(baseline, len(model["schema"]["numbers"])),
        "explainer": _explainer(model["explainer"], model["schema"]),
        "factor": {"epsilon": (model["faults"] or {}).get("epsilon", 0.1), "ceiling": np.inf},
        "faults": model["faults"] and _faults(model["faults"]),
    }


def _usual(baseline: Plain, fields: int) -> Plain:
    """Its scaling went on over the averages' columns. It kept no interval."""
    scaling = {name: read_array(each)[:fields] for name, each in baseline["scaling"].items()}
    return baseline | {"scaling": scaling, "interval": None}


def _faults(faults: Plain) -> Plain:
    """Every tree voted, and the odds of a fault came from the p-value alone."""
    forest, naming = faults["forest"], faults["naming"]
    sharing = {"surprise_weight": 0.5, "surprising_enough": 0.01, "head_start": 0.0}
    return faults | {
        "forest": forest | {"voters": len(read_array(forest["roots"])), "leaves": forest["votes"]},
        "sharing": faults["sharing"] | sharing,
        "odds": {"intercept": 0.0, "slope": 0.0, "trust": np.zeros(2), "likelihoods": np.eye(2)},
        "naming": naming and naming | {"weights": np.array([naming["trust"], 1 / 6, 1])},
    }


def _explainer(explainer: Plain, schema: Plain) -> Plain:
    """It bent no tail, and gave no weight to training's range. It knew which fields were whole."""
    centre, scale, whole = (read_array(explainer["units"][k]) for k in ("centre", "scale", "whole"))
    for field, is_whole in zip(schema["numbers"], whole, strict=False):
        field["decimals"] = 0 if is_whole and not field["log_unit"] else None
    units = {
        "taming": {"medians": centre, "gains": 1 / scale, "bends": np.zeros_like(scale)},
        "lowest": read_array(explainer["lowest"]).min(axis=1),
        "highest": read_array(explainer["highest"]).max(axis=1),
        "tolerance": np.inf,
    }
    relations = explainer["relations"]
    blocks, precisions = read_array(relations["blocks"]), read_array(relations["precisions"])
    by_place = np.linalg.inv(precisions).diagonal(axis1=2, axis2=3)[:, blocks >= 0]
    variances = by_place[:, np.argsort(blocks[blocks >= 0])]
    peers = {"groups": explainer["groups"], "relations": relations | {"variances": variances}}
    return {"units": units, "peers": peers, "everyone": None, "profiles": explainer["profiles"]}


def _choices(schema: Plain) -> Plain:
    """Those that would give this schema again."""
    left_out = schema["left_out"].items()
    return {name: schema[name] for name in ("key", "time", "where", "date_order")} | {
        "ignore": [name for name, why in left_out if why == "ignored as asked"],
        "label": next((name for name, why in left_out if why == "the label"), None),
        "category": [field["name"] for field in schema["categories"]],
        "number": [field["name"] for field in schema["numbers"]],
        "log": [field["name"] for field in schema["numbers"] if field["log_unit"]],
    }


def state_from_1(state: Plain) -> Plain:
    """Format 1 had a fixed place for each part, unnamed columns, and no keys' texts."""
    memory, incidents = state["memory"], state["incidents"]
    keys, history = memory["keys"], memory["history"]
    digests = np.append(0, read_array(keys.pop("digests")))
    end, sections = len(digests), {}

    def add(name: str, rest: object = None, **keyed: Any) -> None:
        for column, rows in keyed.items():
            if len(rows) < end:  # A column that nothing had used was left short.
                keyed[column] = np.pad(rows, [(0, end - len(rows))] + [(0, 0)] * (rows.ndim - 1))
        packed, heights = None if rest is None else pack(rest), dict.fromkeys(keyed, end)
        sections[name] = {"version": 1, "keyed": keyed, "heights": heights, "rest": packed}

    keys["used"] = np.packbits(np.append(False, read_array(keys["used"])))
    add("keys", keys, digest=digests, text=np.full(end, "", object))
    add("stream", state["rows"])
    gain, offset, adaptation = np.ones(1), np.zeros(1), memory["adaptation"]
    if transport := adaptation and adaptation["transport"]:
        # Its columns went on over the averages, if there were any.
        fields = len(history["fields"]) if history else None
        gain, offset = (read_array(transport[name])[:fields] for name in ("gain", "offset"))
        add("carried", {"gain": gain, "offset": offset})
        tallies = np.zeros((read_array(adaptation["codes"]).shape[1], 2))
        for category, excused in transport["excused"].items():
            tallies[category] = np.array([1.0, 2.0]) * read_array(excused)[0]  # of unseen values
        add("new values", {"tallies": tallies})
    if history:
        last, before, checksum, late = read_array(history["marks"]).T
        age, wild = np.moveaxis(read_array(history["counts"]), 2, 0)
        add("order", last=last, before=before, checksum=checksum, late=late)
        add("Averages", average=read_array(history["averages"]) * gain + offset, age=age, wild=wild)
    if incidents:
        names = "elapsed", "latest", "interval", "timed", "ahead", "behind"
        add("clock", dict(zip(names, read_array(incidents.pop("clock")), strict=True)))
        add("incidents", _incidents(incidents))
    return {
        "model": memory["model"],
        "key": memory["key"],
        "fields": history["fields"] if history else [],
        "end": end,
        "slots": np.arange(end),
        "sections": sections,
    }


def _incidents(incidents: Plain) -> Plain:
    """An open incident keeps the id that it was published under, which was its first alert's."""
    runs = dict(zip(_RUN_COLUMNS.split(), read_array(incidents["runs"]).T, strict=True))
    for slot, note in incidents["notes"].items():
        run = runs["slot"].tolist().index(slot)
        source = incidents["sources"][int(runs["first_source"][run])]
        name = f"{source['topic']}:{source['partition']}" if source["topic"] else source["file"]
        note["id"] = f"{name or 'row'}:{int(runs['first_position'][run])}"
    count = len(runs["slot"])
    # Each record was a whole message, and no element.
    runs |= dict.fromkeys(("first_element", "last_element", "worst_element"), np.full(count, -1.0))
    # A run that was no incident yet gathers its evidence afresh.
    runs |= dict.fromkeys(("evidence", "peak", "accepted", "seen_row"), np.zeros(count))
    runs |= {"born_row": 1 - runs["records"], "seen_time": np.full(count, np.nan)}
    for name in ("era", "surprise", "chance"):
        del runs[name]
    return incidents | {"runs": runs, "watch": {"checked": incidents["watch"]["checked"]}}
