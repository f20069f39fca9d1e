#!/usr/bin/env python3
"""Fails unless a JSON table has the winners of an older one. Usage: same_winners.py OLD NEW"""

import json
import sys
from pathlib import Path


def winners_of(path):
    winners = json.loads(Path(path).read_text())["winners"]
    return {(each["problem"], each["target"], each["device"], each["sms"]): each for each in winners}


old, new = map(winners_of, sys.argv[1:3])
assert old and old.keys() == new.keys(), f"lost or gained: {old.keys() ^ new.keys()}"
for key, winner in old.items():
    found = new[key]
    assert set(winner.pop("variant").split(",")) <= set(found["variant"].split(",")), f"{key}: {found['variant']}"
    assert winner.items() <= found.items(), f"{key} has lost {winner.items() - found.items()}"
