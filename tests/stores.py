"""Helpers for the tests of reference stores."""

import json
import zipfile


def found(store, query, **options):
    return [reference.id for reference in store.search(query, **options).references]


def rewrite(store, name, change):
    with zipfile.ZipFile(store / "store.npz") as bundle:
        members = {member: bundle.read(member) for member in bundle.namelist()}
    members[name] = json.dumps(change(json.loads(members[name])))
    with zipfile.ZipFile(store / "store.npz", "w") as bundle:
        for member, data in members.items():
            bundle.writestr(member, data)
